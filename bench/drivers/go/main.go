// Drives NATS JetStream, Valkey or etcd: driver SYSTEM ADDRESS...
// Reads one job a line, as KEY=VALUE words, and answers each with a line of JSON.
// bench/peers/driver.py describes the jobs. Any error ends the program.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"
)

// A peer holds one log at a time, named by the job.
type peer interface {
	create(j job)
	drop(j job)
	// connect opens a client with connections of its own.
	connect(j job) client
}

type client interface {
	// lane returns a function that appends a batch and waits until all of it is acknowledged.
	// Each lane belongs to one goroutine.
	lane() func(records [][]byte)
	// follow returns once subscribed. It passes each new record to visit, until close.
	follow(visit func(record []byte))
	// read passes one of several parts of the log to visit, in order.
	read(part, parts int, visit func(record []byte))
	close()
}

type job map[string]string
type figures map[string]float64

func (j job) number(key string) float64 {
	return must(strconv.ParseFloat(j[key], 64))
}

func (j job) count(key string) int {
	return int(j.number(key))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func run(p peer, j job) figures {
	switch j["op"] {
	case "append":
		p.create(j)
		if j["rate"] != "" {
			return appendSteadily(p, j)
		}
		return appendInLanes(p, j)
	case "read":
		return readBack(p, j)
	case "start":
		p.create(j)
		startSustained(p, j)
		return figures{}
	case "count":
		return figures{"records": float64(acknowledged.Load())}
	case "finish":
		background.Wait()
		return figures{}
	case "drop":
		p.drop(j)
		return figures{}
	}
	panic("unknown job: " + j["op"])
}

func main() {
	peers := map[string]func(addresses []string) peer{
		"nats": newNats, "valkey": newValkey, "etcd": newEtcd,
	}
	p := peers[os.Args[1]](os.Args[2:])
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		j := job{}
		for word := range strings.FieldsSeq(lines.Text()) {
			key, value, _ := strings.Cut(word, "=")
			j[key] = value
		}
		check(json.NewEncoder(os.Stdout).Encode(run(p, j)))
	}
}
