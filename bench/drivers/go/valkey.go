// Valkey streams: a pipeline of XADDs to the primary, then one WAIT for a replica.
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/valkey-io/valkey-go"
)

type valkeyPeer struct {
	primary string
	admin   valkey.Client
}

type valkeyClient struct {
	job
	valkey.Client
	isClosed atomic.Bool
}

func dialValkey(address string, bufferBytes int) valkey.Client {
	return must(valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{address}, ForceSingleClient: true, PipelineMultiplex: -1,
		DisableCache: true, DisableRetry: true, ConnWriteTimeout: patience, RingScaleEachConn: 4,
		ReadBufferEachConn: bufferBytes, WriteBufferEachConn: bufferBytes,
	}))
}

func newValkey(addresses []string) peer {
	return &valkeyPeer{addresses[0], dialValkey(addresses[0], 0)}
}

func (p *valkeyPeer) create(j job) {
	p.drop(j)
}

// Returns once both replicas have caught up.
func (p *valkeyPeer) drop(j job) {
	ctx, b := context.Background(), p.admin.B()
	await(func() error {
		replies := p.admin.DoMulti(ctx, b.Flushall().Sync().Build(),
			b.Wait().Numreplicas(2).Timeout(100).Build())
		if count := must(replies[1].AsInt64()); count != 2 {
			return fmt.Errorf("%d replicas of 2 have caught up", count)
		}
		return nil
	})
}

func (p *valkeyPeer) connect(j job) client {
	bufferBytes := 0 // The default, of 512 KiB, is wasted on single records.
	if j["batch"] == "1" {
		bufferBytes = 4096
	}
	return &valkeyClient{job: j, Client: dialValkey(p.primary, bufferBytes)}
}

// WAIT blocks its connection, so each lane has its own.
func (c *valkeyClient) lane() func([][]byte) {
	connection, _ := c.Dedicate()
	key := c.job["log"]
	var commands valkey.Commands
	return func(records [][]byte) {
		commands = commands[:0]
		for _, record := range records {
			commands = append(commands, c.B().Xadd().Key(key).Id("*").
				FieldValue().FieldValue("d", valkey.BinaryString(record)).Build())
		}
		commands = append(commands, c.B().Wait().Numreplicas(1).Timeout(0).Build())
		for _, reply := range connection.DoMulti(context.Background(), commands...) {
			check(reply.Error())
		}
	}
}

// visitEntries walks the reply in place, as the client's helpers would build a map for each entry.
func visitEntries(entries []valkey.ValkeyMessage, visit func([]byte)) (lastID string) {
	for i := range entries {
		entry := must(entries[i].ToArray())
		value := must(must(entry[1].ToArray())[1].ToString())
		visit(unsafe.Slice(unsafe.StringData(value), len(value)))
		lastID = must(entry[0].ToString())
	}
	return lastID
}

func (c *valkeyClient) follow(visit func([]byte)) {
	connection, _ := c.Dedicate()
	go func() {
		for key, last := c.job["log"], "0"; ; {
			reply := connection.Do(context.Background(),
				c.B().Xread().Block(100).Streams().Key(key).Id(last).Build())
			if c.isClosed.Load() {
				return
			}
			if !valkey.IsValkeyNil(reply.Error()) {
				entries := must(reply.AsMap())[key]
				last = visitEntries(must(entries.ToArray()), visit)
			}
		}
	}()
}

// An entry's id begins with the millisecond of its append.
func (c *valkeyClient) millisecondOf(command valkey.Completed) int {
	entries := must(c.Do(context.Background(), command).ToArray())
	if len(entries) == 0 {
		log.Panic("the stream is empty")
	}
	millisecond, _, _ := strings.Cut(visitEntries(entries, func([]byte) {}), "-")
	return must(strconv.Atoi(millisecond))
}

func (c *valkeyClient) read(part, parts int, visit func([]byte)) {
	key := c.job["log"]
	oldest := c.millisecondOf(c.B().Xrange().Key(key).Start("-").End("+").Count(1).Build())
	newest := c.millisecondOf(c.B().Xrevrange().Key(key).End("+").Start("-").Count(1).Build())
	first, end := share(newest+1-oldest, part, parts)
	for from, to := strconv.Itoa(oldest+first), strconv.Itoa(oldest+end-1); ; {
		command := c.B().Xrange().Key(key).Start(from).End(to).Count(int64(c.count("batch")))
		entries := must(c.Do(context.Background(), command.Build()).ToArray())
		if len(entries) == 0 {
			return
		}
		from = "(" + visitEntries(entries, visit)
	}
}

// An inexact trim frees only whole nodes of the stream, which is far cheaper.
func (c *valkeyClient) trim(keep int) {
	command := c.B().Xtrim().Key(c.job["log"]).Maxlen().Almost().Threshold(strconv.Itoa(keep))
	check(c.Do(context.Background(), command.Limit(0).Build()).Error())
}

func (c *valkeyClient) close() {
	c.isClosed.Store(true)
	c.Close()
}
