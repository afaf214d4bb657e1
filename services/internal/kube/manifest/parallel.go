package manifest

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// InParallel calls do for each item, on all cores, until one fails. It returns the first error in the order of the items.
func InParallel[T any](items []T, do func(*T) error) error {
	const batch = 64
	errs := make([]error, len(items))
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(items) && failed.Err() == nil; start += batch {
		workers.Go(func() error {
			for i := start; i < min(start+batch, len(items)); i++ {
				if errs[i] = do(&items[i]); errs[i] != nil {
					return errs[i]
				}
			}
			return nil
		})
	}
	_ = workers.Wait() // its error is the first in time
	return cmp.Or(errs...)
}
