package harness

import "sync"

// idle holds the separate control planes that no test is using.
var idle planePool

type planePool struct {
	mu     sync.Mutex
	planes []*plane
}

// take starts a control plane if none is idle.
func (pool *planePool) take() (*plane, error) {
	pool.mu.Lock()
	if len(pool.planes) == 0 {
		pool.mu.Unlock()
		return startOnFreePorts()
	}
	defer pool.mu.Unlock()
	p := pool.planes[0]
	pool.planes = pool.planes[1:]
	return p, nil
}

func (pool *planePool) put(p *plane) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.planes = append(pool.planes, p)
}

func (pool *planePool) stop() {
	for _, p := range pool.planes {
		p.stop()
	}
}
