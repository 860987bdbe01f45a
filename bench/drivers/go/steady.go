// The open loop: records fall due at a fixed rate, and latency runs from when each was due.
// A record carries that time in its first bytes, for the follower.
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const tick = 100 * time.Microsecond

// Go's own timers round an idle sleep up to a millisecond.
func newTicker() *os.File {
	fd := must(unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC))
	period := unix.NsecToTimespec(int64(tick))
	check(unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil))
	return os.NewFile(uintptr(fd), "ticker")
}

type schedule struct {
	sync.Mutex
	ticker          *os.File
	start, end, gap time.Duration
	taken           int
}

func (s *schedule) dueAt(number int) time.Duration {
	return s.start + time.Duration(number)*s.gap
}

// take waits for records to fall due, and claims up to limit. It claims none after the end, which
// bounds the run of a peer that falls behind.
func (s *schedule) take(limit int) (first, count int) {
	s.Lock()
	defer s.Unlock()
	var expirations [8]byte
	for count == 0 && now() < s.end {
		if now() < s.dueAt(s.taken)+tick {
			must(s.ticker.Read(expirations[:]))
		}
		count = min(int((now()-s.start)/s.gap)-s.taken, limit)
	}
	s.taken += count
	return s.taken - count, count
}

func (s *schedule) feed(send func([][]byte), batch, size int) (latencies []time.Duration) {
	var records [][]byte
	for first, count := s.take(batch); count > 0; first, count = s.take(batch) {
		for len(records) < count {
			records = append(records, make([]byte, size))
		}
		for i, record := range records[:count] {
			copy(record, payload(first+i, size))
			binary.LittleEndian.PutUint64(record, uint64(s.dueAt(first+i)))
		}
		send(records[:count])
		acknowledged := now()
		for i := range count {
			latencies = append(latencies, acknowledged-s.dueAt(first+i))
		}
	}
	return latencies
}

func runSchedule(lanes []func([][]byte), j job, duration time.Duration) []time.Duration {
	s := schedule{ticker: newTicker(), start: now(), end: now() + duration}
	defer s.ticker.Close()
	s.gap = time.Second / time.Duration(j.count("rate"))
	latencies := make([][]time.Duration, len(lanes))
	inParallel(len(lanes), func(lane int) {
		latencies[lane] = s.feed(lanes[lane], j.count("batch"), j.count("size"))
	})
	return slices.Concat(latencies...)
}

type follower struct {
	latencies []time.Duration
	delivered atomic.Int64 // Stored after latencies, which makes them safe to read.
}

func (f *follower) visit(record []byte) {
	f.latencies = append(f.latencies, now()-time.Duration(binary.LittleEndian.Uint64(record)))
	f.delivered.Add(1)
}

func (f *follower) awaitRecords(count int) {
	await(func() error {
		if delivered := int(f.delivered.Load()); delivered != count {
			return fmt.Errorf("the follower got %d records of %d", delivered, count)
		}
		return nil
	})
}

func appendSteadily(p peer, j job) figures {
	writer, reader := p.connect(j), p.connect(j)
	defer writer.close()
	defer reader.close()
	expected := j.number("rate") * (j.number("warm_up") + j.number("seconds"))
	f := follower{latencies: make([]time.Duration, 0, int(expected))}
	reader.follow(f.visit)
	lanes := make([]func([][]byte), j.count("lanes"))
	for i := range lanes {
		lanes[i] = writer.lane()
	}

	warm := len(runSchedule(lanes, j, seconds(j, "warm_up")))
	f.awaitRecords(warm)
	start := now()
	latencies := runSchedule(lanes, j, seconds(j, "seconds"))
	result := figures{"records_per_s": float64(len(latencies)) / (now() - start).Seconds()}
	f.awaitRecords(warm + len(latencies))
	result.addQuantiles("", latencies)
	result.addQuantiles("delivery_", f.latencies[warm:])
	return result
}
