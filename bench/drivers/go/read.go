// Reads a whole log, in parts side by side where the job asks for that.
package main

import (
	"log"
	"sync/atomic"
)

func readBack(p peer, j job) figures {
	clients := make([]client, j.count("lanes"))
	for i := range clients {
		clients[i] = p.connect(j)
		defer clients[i].close()
	}
	var total atomic.Int64
	size, start := j.count("size"), now()
	inParallel(len(clients), func(part int) {
		var count int64
		clients[part].read(part, len(clients), func(record []byte) {
			if len(record) != size {
				log.Panicf("read a record of %d bytes", len(record))
			}
			count++
		})
		total.Add(count)
	})
	elapsed := now() - start
	if int(total.Load()) != j.count("stored") {
		log.Panicf("read %d records of %s", total.Load(), j["stored"])
	}
	return figures{"records_per_s": j.number("stored") / elapsed.Seconds()}
}

// share divides the numbers below total into parts.
func share(total, part, parts int) (first, end int) {
	return total * part / parts, total * (part + 1) / parts
}
