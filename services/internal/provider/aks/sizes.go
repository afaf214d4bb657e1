package aks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	// relistAfter spaces out lists for a size that is not known, since one is megabytes long.
	relistAfter = 5 * time.Minute
	// retryAfter follows a failure that may pass, since no empty pool can grow meanwhile.
	retryAfter = 20 * time.Second
)

// notNVIDIA matches the sizes whose GPUs are AMD's, or FPGAs.
var notNVIDIA = regexp.MustCompile(`(?i)^Standard_(NP|NG|NM|NV\d+a.*_v4$)|_MI\d+|_V\d{3}_`)

// size is a VM size.
type size struct {
	cores, memory, nvidia int64
	disks                 int
	arch                  string
}

// sizes are the VM sizes of the cluster's region.
type sizes struct {
	client *armcompute.ResourceSKUsClient
	mu     sync.Mutex
	byName map[string]size
	next   time.Time
	err    error
}

func (s *sizes) of(ctx context.Context, region, name string) (size, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.ToLower(name)
	if _, known := s.byName[key]; !known && time.Now().After(s.next) {
		s.err = s.list(ctx, region)
		s.next = time.Now().Add(restAfter(s.err))
	}
	if found, known := s.byName[key]; known {
		return found, nil
	}
	why := cmp.Or(s.err, fmt.Errorf("%s does not list it", region))
	return size{}, fmt.Errorf("VM size %s is unknown until the pool has a node: %w", name, why)
}

// restAfter is how long to wait after a list that ended so.
func restAfter(err error) time.Duration {
	if throttled, ok := errors.AsType[*managed.ThrottledError](err); ok {
		return max(throttled.After, retryAfter)
	}
	if err == nil || errors.Is(err, managed.ErrRejected) {
		return relistAfter
	}
	return retryAfter
}

func (s *sizes) list(ctx context.Context, region string) error {
	skus, err := listSKUs(ctx, s.client, region)
	if err != nil {
		return err
	}
	s.byName = map[string]size{}
	for _, sku := range skus {
		s.byName[strings.ToLower(value(sku.Name))] = sizeOf(sku)
	}
	return nil
}

// listSKUs returns those that are VM sizes.
func listSKUs(ctx context.Context, client *armcompute.ResourceSKUsClient, region string) ([]*armcompute.ResourceSKU, error) {
	inRegion := &armcompute.ResourceSKUsClientListOptions{Filter: new(fmt.Sprintf("location eq '%s'", region))}
	skus, err := all(ctx, client.NewListPager(inRegion),
		func(page armcompute.ResourceSKUsClientListResponse) []*armcompute.ResourceSKU { return page.Value })
	return slices.DeleteFunc(skus, func(sku *armcompute.ResourceSKU) bool {
		return value(sku.ResourceType) != "virtualMachines" || sizeOf(sku).cores == 0
	}), err
}

func sizeOf(sku *armcompute.ResourceSKU) size {
	s, numbers := size{arch: "amd64"}, map[string]float64{}
	for _, capability := range sku.Capabilities {
		name, text := value(capability.Name), value(capability.Value)
		numbers[name], _ = strconv.ParseFloat(text, 64) // many are words
		if name == "CpuArchitectureType" && strings.EqualFold(text, "Arm64") {
			s.arch = "arm64"
		}
	}
	// A constrained size, such as Standard_E16-4s_v5, has fewer cores available than it lists.
	s.cores = int64(cmp.Or(numbers["vCPUsAvailable"], numbers["vCPUs"]))
	s.memory, s.disks = int64(numbers["MemoryGB"]*gibibyte), int(numbers["MaxDataDiskCount"])
	if !notNVIDIA.MatchString(value(sku.Name)) {
		s.nvidia = int64(numbers["GPUs"])
	}
	return s
}
