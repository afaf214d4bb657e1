package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/hint"
)

// offer is an instance type in a zone.
type offer struct{ instanceType, zone string }

// One throttled page would lose dozens, so these reads use the SDK's retries.
func retryEC2(o *ec2.Options)         { o.Retryer = retry.NewStandard() }
func retryPricing(o *pricing.Options) { o.Retryer = retry.NewStandard() }

// MachineTypes implements provider.Cataloguer.
func (a *account) MachineTypes(ctx context.Context) (all []events.MachineType, err error) {
	// Cluster Autoscaler's policy does not allow this one, so it comes first.
	onDemand, err := a.onDemandPrices(ctx)
	if err != nil {
		return nil, err
	}
	spot, err := a.spotPrices(ctx)
	if err != nil {
		return nil, err
	}
	zones, err := a.zonesByType(ctx)
	if err != nil {
		return nil, err
	}
	infos, err := a.listTypes(ctx, nil, retryEC2)
	for _, info := range infos {
		t := machineTypeOf(info, true)
		for _, zone := range slices.Sorted(slices.Values(zones[t.Name])) {
			t.Zones = append(t.Zones, events.ZonePrice{Zone: zone, OnDemand: onDemand[t.Name], Spot: spot[offer{t.Name, zone}]})
		}
		if architecture(info) != "" && len(t.Zones) > 0 {
			all = append(all, t)
		}
	}
	return all, err
}

func (a *account) zonesByType(ctx context.Context) (map[string][]string, error) {
	request := &ec2.DescribeInstanceTypeOfferingsInput{LocationType: ec2types.LocationTypeAvailabilityZone, MaxResults: new(int32(1000))}
	offerings, err := allPages(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(a.ec2, request),
		func(page *ec2.DescribeInstanceTypeOfferingsOutput) []ec2types.InstanceTypeOffering {
			return page.InstanceTypeOfferings
		}, retryEC2)
	zones := map[string][]string{}
	for _, each := range offerings {
		zones[string(each.InstanceType)] = append(zones[string(each.InstanceType)], value(each.Location))
	}
	return zones, err
}

// spotPrices asks for the history from now on, which is the price in force.
func (a *account) spotPrices(ctx context.Context) (map[offer]int64, error) {
	request := &ec2.DescribeSpotPriceHistoryInput{
		StartTime: new(time.Now()), ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
	}
	history, err := allPages(ctx, ec2.NewDescribeSpotPriceHistoryPaginator(a.ec2, request),
		func(page *ec2.DescribeSpotPriceHistoryOutput) []ec2types.SpotPrice { return page.SpotPriceHistory }, retryEC2)
	slices.SortStableFunc(history, func(a, b ec2types.SpotPrice) int { return value(a.Timestamp).Compare(value(b.Timestamp)) })
	prices := map[offer]int64{}
	for _, each := range history {
		prices[offer{string(each.InstanceType), value(each.AvailabilityZone)}], _ = hint.Micros(value(each.SpotPrice)) // a bad one is unknown
	}
	return prices, err
}

// priceListRegion returns one of the few regions that serve the price list.
func priceListRegion(region string) string {
	switch area, _, _ := strings.Cut(region, "-"); area {
	case "cn":
		return "cn-northwest-1"
	case "eu":
		return "eu-central-1"
	case "ap":
		return "ap-south-1"
	}
	return "us-east-1"
}

// product is an entry of the price list.
type product struct {
	Product struct {
		Attributes struct{ InstanceType string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct{ PricePerUnit struct{ USD, CNY string } }
		}
	}
}

func (a *account) onDemandPrices(ctx context.Context) (map[string]int64, error) {
	request := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: new(int32(pageSize))}
	for _, term := range [][2]string{
		{"regionCode", a.region}, {"operatingSystem", "Linux"}, {"preInstalledSw", "NA"},
		{"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		request.Filters = append(request.Filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	prices := map[string]int64{}
	// Bare metal is listed apart, and some of it only as dedicated.
	for _, kind := range [][2]string{{"Dedicated", "Compute Instance (bare metal)"}, {"Shared", "Compute Instance"}} {
		own := *request
		own.Filters = append(slices.Clone(request.Filters),
			pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: new("tenancy"), Value: &kind[0]},
			pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: new("productFamily"), Value: &kind[1]})
		entries, err := allPages(ctx, pricing.NewGetProductsPaginator(a.pricing, &own),
			func(page *pricing.GetProductsOutput) []string { return page.PriceList }, retryPricing)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			var p product
			if err := json.Unmarshal([]byte(entry), &p); err != nil {
				return nil, fmt.Errorf("read the price list: %w", err)
			}
			prices[p.Product.Attributes.InstanceType] = max(prices[p.Product.Attributes.InstanceType], p.hourly())
		}
	}
	return prices, nil
}

// hourly is 0 if the price is unknown.
func (p product) hourly() (micros int64) {
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			price, _ := hint.Micros(cmp.Or(dimension.PricePerUnit.USD, dimension.PricePerUnit.CNY)) // a bad one is unknown
			micros = max(micros, price)
		}
	}
	return micros
}
