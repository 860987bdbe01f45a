// The closed loop in the background, with the log trimmed behind it.
package main

import (
	"sync"
	"time"
)

// A trimmer is the client of a peer that has no retention of its own.
type trimmer interface {
	// trim deletes all but about the newest `keep` records.
	trim(keep int)
}

var background sync.WaitGroup

func startSustained(p peer, j job) {
	acknowledged.Store(0)
	background.Go(func() { appendInLanes(p, j) })
	if j["trim_period"] == "" {
		return
	}
	background.Go(func() {
		c := p.connect(j)
		defer c.close()
		keep := j.count("retain") / j.count("size")
		for end := now() + seconds(j, "seconds"); now() < end; {
			time.Sleep(seconds(j, "trim_period"))
			if int(acknowledged.Load()) > keep {
				c.(trimmer).trim(keep)
			}
		}
	})
}
