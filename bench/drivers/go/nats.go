// NATS JetStream: one file stream of three replicas, reached through its leader.
package main

import (
	"context"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

type natsPeer struct {
	admin  jetstream.JetStream
	leader string
}

type natsClient struct {
	job
	js jetstream.JetStream
}

func newNats(addresses []string) peer {
	return &natsPeer{admin: must(jetstream.New(must(nats.Connect(addresses[0]))))}
}

func (p *natsPeer) create(j job) {
	config := jetstream.StreamConfig{
		Name: j["log"], Replicas: 3, Storage: jetstream.FileStorage,
		AllowBatchPublish: j["publish"] == "fast",
	}
	if j["retain"] != "" {
		config.MaxBytes = int64(j.count("retain"))
	}
	await(func() error {
		// A request sent before the cluster has a leader is never answered.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		stream, err := p.admin.CreateStream(ctx, config)
		if err != nil {
			return err
		}
		// Each server is named for its port.
		p.leader = stream.CachedInfo().Cluster.Leader
		if p.leader == "" {
			return jetstream.ErrNoStreamResponse
		}
		return nil
	})
}

func (p *natsPeer) drop(j job) {
	check(p.admin.DeleteStream(context.Background(), j["log"]))
}

func (p *natsPeer) connect(j job) client {
	connection := must(nats.Connect("127.0.0.1:"+p.leader, nats.NoReconnect()))
	return &natsClient{j, must(jetstream.New(connection,
		jetstream.WithPublishAsyncMaxPending(1<<20), jetstream.WithPublishAsyncTimeout(patience),
		jetstream.WithDefaultTimeout(patience)))}
}

func (c *natsClient) lane() func([][]byte) {
	return map[string]func([][]byte){
		"sync": c.publishSync, "async": c.publishAsync, "fast": c.publishFast,
	}[c.job["publish"]]
}

func (c *natsClient) publishSync(records [][]byte) {
	for _, record := range records {
		must(c.js.Publish(context.Background(), c.job["log"], record))
	}
}

func (c *natsClient) publishAsync(records [][]byte) {
	subject, futures := c.job["log"], make([]jetstream.PubAckFuture, len(records))
	for i, record := range records {
		futures[i] = must(c.js.PublishAsync(subject, record))
	}
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			check(err)
		}
	}
}

func (c *natsClient) publishFast(records [][]byte) {
	flow := jetstreamext.FastPublishFlowControl{
		Flow: uint16(c.count("flow")), MaxOutstandingAcks: uint16(c.count("flows")),
	}
	batch := must(jetstreamext.NewFastPublisher(c.js, flow,
		jetstreamext.WithFastPublisherErrorHandler(check)))
	subject, last := c.job["log"], len(records)-1
	for _, record := range records[:last] {
		must(batch.Add(subject, record))
	}
	ack := must(batch.Commit(context.Background(), subject, records[last]))
	if int(ack.BatchSize) != len(records) {
		log.Panicf("%d records of %d were stored", ack.BatchSize, len(records))
	}
}

// An ordered push consumer needs no acknowledgements and no requests. It is placed on a replica
// of the server's choice.
func (c *natsClient) subscribe(first int, handle nats.MsgHandler) *nats.Subscription {
	subscription := must(must(c.js.Conn().JetStream()).Subscribe(c.job["log"], handle,
		nats.OrderedConsumer(), nats.StartSequence(uint64(first+1))))
	check(subscription.SetPendingLimits(-1, -1))
	return subscription
}

func (c *natsClient) follow(visit func([]byte)) {
	c.subscribe(0, func(message *nats.Msg) { visit(message.Data) })
}

func (c *natsClient) read(part, parts int, visit func([]byte)) {
	next, end := share(c.count("stored"), part, parts)
	done := make(chan struct{})
	subscription := c.subscribe(next, func(message *nats.Msg) {
		if next++; next <= end {
			visit(message.Data)
		}
		if next == end {
			close(done)
		}
	})
	defer subscription.Unsubscribe()
	select {
	case <-done:
	case <-time.After(patience):
		log.Panic("the read stalled")
	}
}

func (c *natsClient) close() {
	c.js.Conn().Close()
}
