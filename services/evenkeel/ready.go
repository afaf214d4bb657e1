package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const apiPatience = 3 * time.Second

// apiReady returns a check that asks the API server, if the command has one, whether it is ready.
func apiReady(ctx context.Context, config *rest.Config) (func() error, error) {
	if config == nil {
		return func() error { return nil }, nil
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("workload cluster: %w", err)
	}
	return func() error {
		ctx, cancel := context.WithTimeout(ctx, apiPatience)
		defer cancel()
		if err := client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return fmt.Errorf("the API server is not ready: %w", err)
		}
		return nil
	}, nil
}
