// What the loads share: a clock, payloads and latencies.
package main

import (
	"crypto/rand"
	"log"
	"slices"
	"sync"
	"time"
)

const (
	poolBytes = 16 << 20 // Larger than any batch, so that none repeats itself.
	patience  = 60 * time.Second
)

var epoch = time.Now()

var pool = func() []byte {
	bytes := make([]byte, poolBytes)
	rand.Read(bytes)
	return bytes
}()

func now() time.Duration {
	return time.Since(epoch)
}

func seconds(j job, key string) time.Duration {
	return time.Duration(j.number(key) * float64(time.Second))
}

func payload(number, size int) []byte {
	return pool[number*size%(poolBytes-size):][:size]
}

func inParallel(count int, work func(index int)) {
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { work(index) })
	}
	group.Wait()
}

// await retries until attempt succeeds, as a cluster needs time to elect and catch up.
func await(attempt func() error) {
	deadline := now() + patience
	for err := attempt(); err != nil; err = attempt() {
		if now() > deadline {
			log.Panic(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (f figures) addQuantiles(prefix string, latencies []time.Duration) {
	slices.Sort(latencies)
	f[prefix+"p50_us"] = latencies[len(latencies)/2].Seconds() * 1e6
	f[prefix+"p99_us"] = latencies[len(latencies)*99/100].Seconds() * 1e6
}
