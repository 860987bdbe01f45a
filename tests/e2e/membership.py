"""Nodes that join a site's cluster, or lose their disks."""

import shlex
import shutil


def add_node(site, number, *options):
    address, directory = f"127.0.0.1:{site.port + number}", site.data / f"node-{number}"
    [added] = site.answer("node", "add", address, "--data", directory, *options)
    assert (added["id"], added["address"]) == (number, address)
    site.url += f",{address}"
    return added


def start(site, node):
    return site.serve(*shlex.split(node["command"])[2:])


def wipe(site, number):
    site.kill_nodes(number)
    shutil.rmtree(site.data / f"node-{number}")
