package gke

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/compute/v1"
)

// computeEngine is its ID in Cloud Billing.
const computeEngine = "services/6F81-5844-456A"

// Cloud Billing prices the parts of a machine, and names them only in a description.
var (
	coreOrRAM = regexp.MustCompile(`^(?:Spot Preemptible )?(?:([A-Z]\d[A-Z]?) (?:AMD |Arm |Predefined |Memory-optimized )?|` +
		`(Compute optimized|Memory-optimized) )(?:Instance )?(Core|Ram) running in `)
	gpuPart = regexp.MustCompile(`^(Nvidia .+) GPU (?:attached to Spot Preemptible VMs )?running in `)
	// unnamed are the families that descriptions call by their purpose.
	unnamed = map[string]string{"Compute optimized": "c2", "Memory-optimized": "m1"}
	// billedCores are those of the types that share theirs.
	billedCores = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}
)

// part is a family's core or GiB of memory, as "n2 Core" and "n2 Ram", or a GPU by its accelerator type.
type part struct {
	name string
	spot bool
}

// rates are a region's hourly list prices, in US dollars.
type rates map[part]float64

func (c *cluster) rates(ctx context.Context) (rates, error) {
	found := rates{}
	list := c.billing.Services.Skus.List(computeEngine).PageSize(5000).
		Fields("nextPageToken", "skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression(usageUnit,tieredRates))")
	err := list.Pages(ctx, func(page *cloudbilling.ListSkusResponse) error {
		for _, sku := range page.Skus {
			if slices.Contains(sku.ServiceRegions, c.region) {
				found.add(sku)
			}
		}
		return nil
	})
	return found, classify(err)
}

func (r rates) add(sku *cloudbilling.Sku) {
	usage := value(sku.Category).UsageType
	p := part{spot: usage == "Preemptible"}
	if match := coreOrRAM.FindStringSubmatch(sku.Description); match != nil {
		p.name = cmp.Or(unnamed[match[2]], strings.ToLower(match[1])) + " " + match[3]
	} else if match := gpuPart.FindStringSubmatch(sku.Description); match != nil {
		p.name = strings.ReplaceAll(strings.ToLower(match[1]), " ", "-")
	}
	if p.name == "" || !p.spot && usage != "OnDemand" || len(sku.PricingInfo) == 0 {
		return
	}
	expression := value(sku.PricingInfo[0].PricingExpression)
	for _, tier := range expression.TieredRates { // the first may be a free allowance
		money := value(tier.UnitPrice)
		rate := float64(money.Units) + float64(money.Nanos)/1e9
		if expression.UsageUnit == "GBy.h" {
			rate *= gibibyte / 1e9
		}
		r[p] = max(r[p], rate)
	}
}

// price is in millionths, and zero unless every part has one.
func (r rates) price(machine *compute.MachineType, spot bool) int64 {
	if value(machine.BundledLocalSsds).PartitionCount > 0 {
		return 0
	}
	family := familyOf(machine.Name)
	amounts := map[string]float64{
		family + " Core": cmp.Or(billedCores[machine.Name], float64(machine.GuestCpus)), family + " Ram": float64(machine.MemoryMb) / 1024,
	}
	for _, gpu := range machine.Accelerators {
		amounts[gpu.GuestAcceleratorType] += float64(gpu.GuestAcceleratorCount)
	}
	var micros int64
	for name, amount := range amounts {
		if r[part{name, spot}] <= 0 {
			return 0
		}
		micros += int64(math.Round(r[part{name, spot}] * amount * 1e6))
	}
	return micros
}
