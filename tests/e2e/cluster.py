"""A configured cluster whose nodes a test can kill, pause, cut off and deprive of power."""

import json
import os
import signal

from faulty_machine import FaultyMachine
from harness import PATIENCE, free_ports, wait_until
from proxy import Proxy


class Cluster:
    """Use the fixture `new_cluster`. Clients run through `site`, or `client` to be blocked.

    nodes, policy, failures  Its shape. None leaves a setting to the product.
    config                   More lines for the file.
    node_config              More settings by node, such as {3: "roles = {storage}"}.
    shim                     Run under the shim, for `power_cut`, `faults` and `machines`.
    proxy                    Run behind `self.proxy`.

    A method that takes nodes acts on all of them if given none.
    """

    def __init__(
        self,
        site,
        nodes=3,
        policy=None,
        failures=None,
        config="",
        node_config=None,
        shim=False,
        proxy=False,
    ):
        assert nodes <= 16, "a site has no more ports"
        self.site = site
        self.nodes = list(range(nodes))
        self.processes = {}  # The latest of each node.
        self._history = []
        self._addresses = [f"127.0.0.1:{site.port + node}" for node in self.nodes]
        site.url = ",".join(self._addresses)

        settings = {"policy": policy, "failures": failures}
        lines = [f"{name} = {value}" for name, value in settings.items() if value is not None]
        for node, address in enumerate(self._addresses):
            more = (node_config or {}).get(node, "")
            lines.append(f'node {node} {{ address = "{address}" {more} }}')
        self.config = site.data / "cutlog.conf"
        site.data.mkdir()
        self.config.write_text("\n".join([*lines, config, ""]))
        site.run("init", "--config", self.config)

        self.machines = [FaultyMachine(self.directory(node)) for node in self.nodes if shim]
        self.proxy = Proxy() if proxy else None
        if proxy:
            self._real_port = free_ports()
            for node in self.nodes:
                self.proxy.route(node, site.port + node, self._real_port + node)

    def directory(self, node):
        return self.site.data / f"node-{node}"

    def faults(self, node):
        """Its `Faults`, as in `cluster.faults(1).fail_sync = 3`."""
        return self.machines[node].faults

    def others(self, node):
        return [other for other in self.nodes if other != node]

    def client(self, *args, **options):
        """As `Site.spawn`, and the process is a party that the proxy can block."""
        return self._spawn(None, *args, **options)

    def start(self, *nodes, wait=True):
        """With `wait`, returns once they listen, and fails if one ends instead."""
        nodes = nodes or self.nodes
        for node in nodes:
            args = ["serve", "--config", self.config, "--node", node]
            if self.proxy:
                args += ["--listen", f"127.0.0.1:{self._real_port + node}"]
            environment = self.machines[node].environment() if self.machines else None
            self.processes[node] = self._spawn(node, *args, environment=environment)
            self._history.append(self.processes[node])
        for process in self._processes(nodes) if wait else []:
            self.site.await_output(process, process.err, "listening")

    def kill(self, *nodes):
        for process in self._processes(nodes):
            process.kill()
        for process in self._processes(nodes):
            process.wait(PATIENCE)

    def restart(self, *nodes):
        """Kills them first, if they are running."""
        self.kill(*nodes)
        self.start(*nodes)

    def pause(self, *nodes):
        for process in self._processes(nodes):
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self, *nodes):
        for process in self._processes(nodes):
            process.send_signal(signal.SIGCONT)

    def power_cut(self, *nodes, seed=None):
        """Kills them and drops all that is unsynced or, given a seed, some of it."""
        self.kill(*nodes)
        for node in nodes or self.nodes:
            self.machines[node].lose_power(None if seed is None else f"{seed} {node}")

    def wait_for_exit(self, node):
        """Returns its exit status and what it logged."""
        process = self.processes[node]
        return process.wait(PATIENCE), process.err.read_text()

    def leader(self, among=None):
        """Waits until one node leads, and it is one of `among`."""
        among = among or self.nodes
        url = ",".join(self._addresses[node] for node in among)

        def sole_leader():
            result = self.site.run("status", "--json", "--url", url, status=None)
            nodes = json.loads(result.stdout)["nodes"] if result.returncode == 0 else []
            leaders = [node["id"] for node in nodes if node["leader"] and node["id"] in among]
            return len(leaders) == 1 and leaders

        return wait_until(sole_leader)[0]

    def log(self):
        """All that any node has logged, process by process."""
        return "".join(process.err.read_text(errors="replace") for process in self._history)

    def close(self):
        if self.proxy:
            self.proxy.close()
        print(self.log())  # pytest shows it if the test failed.

    def _processes(self, nodes):
        return [self.processes[node] for node in nodes or self.nodes]

    def _spawn(self, node, *args, **options):
        if self.proxy:
            return self.proxy.adopt(lambda: self.site.spawn(*args, **options), node)
        return self.site.spawn(*args, **options)
