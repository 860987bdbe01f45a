// The closed loop: each lane appends a batch, waits for it, and appends the next.
package main

import (
	"slices"
	"sync/atomic"
	"time"
)

var acknowledged atomic.Int64 // Records, for a load in the background.

// The latencies are one for each batch. All batches are of one size, so they weigh the same.
func runLanes(lanes []func([][]byte), batch, size int, duration time.Duration) []time.Duration {
	latencies := make([][]time.Duration, len(lanes))
	deadline := now() + duration
	inParallel(len(lanes), func(lane int) {
		records := make([][]byte, batch)
		for number := lane * batch; now() < deadline; number += len(lanes) * batch {
			for i := range records {
				records[i] = payload(number+i, size)
			}
			sent := now()
			lanes[lane](records)
			latencies[lane] = append(latencies[lane], now()-sent)
			acknowledged.Add(int64(batch))
		}
	})
	return slices.Concat(latencies...)
}

func appendInLanes(p peer, j job) figures {
	var lanes []func([][]byte)
	for range j.count("clients") {
		c := p.connect(j)
		defer c.close()
		for range j.count("lanes") {
			lanes = append(lanes, c.lane())
		}
	}
	size, batch := j.count("size"), j.count("batch")
	if j["in_flight"] != "" && j.count("in_flight") != j.count("lanes")*batch {
		panic("lanes times batch must equal in_flight")
	}
	warm := len(runLanes(lanes, batch, size, seconds(j, "warm_up")))
	start := now()
	latencies := runLanes(lanes, batch, size, seconds(j, "seconds"))
	result := figures{
		"records_per_s": float64(len(latencies)*batch) / (now() - start).Seconds(),
		"stored":        float64((warm + len(latencies)) * batch),
	}
	result.addQuantiles("", latencies)
	return result
}
