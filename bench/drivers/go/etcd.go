// etcd: a record is a numbered key, and a batch is one transaction, sent to the leader.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"unsafe"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// A delete holds up all other requests, and one of millions of keys would time them out.
const keysADelete = 50_000

type etcdPeer struct {
	addresses []string
	leader    string
	keys      atomic.Int64
}

type etcdClient struct {
	job
	*etcd.Client
	keys    *atomic.Int64
	trimmed int
}

func dialEtcd(address string) *etcd.Client {
	return must(etcd.New(etcd.Config{
		Endpoints: []string{address}, MaxCallSendMsgSize: 64 << 20, Logger: zap.NewNop(),
	}))
}

func newEtcd(addresses []string) peer {
	return &etcdPeer{addresses: addresses}
}

func (p *etcdPeer) create(job) {
	p.keys.Store(0)
	admin := dialEtcd(p.addresses[0])
	defer admin.Close()
	await(func() error {
		for _, address := range p.addresses {
			status, err := admin.Status(context.Background(), address)
			if err == nil && status.Leader == status.Header.MemberId {
				p.leader = address
				return nil
			}
		}
		return errors.New("etcd has no leader")
	})
}

// Deleting and compacting keys would slow the next load, so each load has a new cluster instead.
func (p *etcdPeer) drop(job) {}

func (p *etcdPeer) connect(j job) client {
	return &etcdClient{j, dialEtcd(p.leader), &p.keys, 0}
}

func etcdKey(number int) string {
	return string(binary.BigEndian.AppendUint64([]byte{'k'}, uint64(number)))
}

func (c *etcdClient) lane() func([][]byte) {
	return func(records [][]byte) {
		first := int(c.keys.Add(int64(len(records)))) - len(records)
		puts := make([]etcd.Op, len(records))
		for i, record := range records {
			puts[i] = etcd.OpPut(etcdKey(first+i), unsafe.String(&record[0], len(record)))
		}
		if len(puts) == 1 {
			must(c.Do(context.Background(), puts[0]))
		} else {
			must(c.Txn(context.Background()).Then(puts...).Commit())
		}
	}
}

func (c *etcdClient) follow(visit func([]byte)) {
	responses := c.Watch(context.Background(), "k", etcd.WithPrefix(), etcd.WithCreatedNotify())
	<-responses
	go func() {
		for response := range responses {
			for _, event := range response.Events {
				visit(event.Kv.Value)
			}
		}
	}()
}

// Each page has an exact end, since etcd would count all the keys beyond a limit.
func (c *etcdClient) read(part, parts int, visit func([]byte)) {
	first, end := share(c.count("stored"), part, parts)
	for batch := c.count("batch"); first < end; first += batch {
		page := must(c.Get(context.Background(), etcdKey(first),
			etcd.WithRange(etcdKey(min(first+batch, end))), etcd.WithSerializable()))
		for _, pair := range page.Kvs {
			visit(pair.Value)
		}
	}
}

// Deleting only adds tombstones. It is compaction that frees the space.
func (c *etcdClient) trim(keep int) {
	ctx, end := context.Background(), int(c.keys.Load())-keep
	for c.trimmed < end {
		first := c.trimmed
		c.trimmed = min(first+keysADelete, end)
		deleted := must(c.Delete(ctx, etcdKey(first), etcd.WithRange(etcdKey(c.trimmed))))
		if c.trimmed == end {
			must(c.Compact(ctx, deleted.Header.Revision, etcd.WithCompactPhysical()))
		}
	}
}

func (c *etcdClient) close() {
	c.Close()
}
