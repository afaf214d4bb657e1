package aks

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"evenkeel.dev/evenkeel/pkg/events"
)

const publicPrices = "https://prices.azure.com"

// notLinuxVM matches the products and meters that share a size's name with a plain Linux VM.
var notLinuxVM = regexp.MustCompile(`(?i)windows|cloud ?services|dedicated ?host|low priority`)

// priceList is Azure's list of retail prices, in US dollars. It needs no sign-in, and so is sent no token.
type priceList struct {
	endpoint string
	pipeline runtime.Pipeline
}

type pricePage struct {
	Items []struct {
		ArmSkuName, ProductName, SkuName, UnitOfMeasure string
		RetailPrice                                     float64
		EffectiveStartDate                              time.Time
	}
	NextPageLink string
}

// read returns a region's prices by size, in lower case. They are the same in each zone.
func (l priceList) read(ctx context.Context, region string) (map[string]events.ZonePrice, error) {
	type offer struct {
		size string
		spot bool
	}
	prices, since := map[string]events.ZonePrice{}, map[offer]time.Time{}
	filter := fmt.Sprintf("serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '%s'", region)
	for query := (url.Values{"$filter": {filter}}); len(query) > 0; {
		page, err := l.page(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.endpoint, err)
		}
		for _, item := range page.Items {
			o, micros := offer{strings.ToLower(item.ArmSkuName), strings.HasSuffix(item.SkuName, " Spot")}, math.Round(item.RetailPrice*1e6)
			wanted := item.UnitOfMeasure == "1 Hour" && !notLinuxVM.MatchString(item.ProductName+" "+item.SkuName)
			// A price that has been replaced, or is yet to start, can be listed beside today's.
			if start := item.EffectiveStartDate; !wanted || micros <= 0 || micros > 1e12 || start.After(time.Now()) || start.Before(since[o]) {
				continue
			}
			price := prices[o.size]
			if o.spot {
				price.Spot = int64(micros)
			} else {
				price.OnDemand = int64(micros)
			}
			prices[o.size], since[o] = price, item.EffectiveStartDate
		}
		// Only the query is taken, so that every page comes from the same host.
		next, err := url.Parse(page.NextPageLink)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.endpoint, err)
		}
		query = next.Query()
	}
	return prices, nil
}

func (l priceList) page(ctx context.Context, query url.Values) (page pricePage, err error) {
	address := strings.TrimSuffix(l.endpoint, "/") + "/api/retail/prices?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	request, err := runtime.NewRequest(ctx, http.MethodGet, address)
	if err != nil {
		return page, err
	}
	response, err := l.pipeline.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := runtime.Payload(response) // the status says enough
		return page, fmt.Errorf("HTTP %d %.200q", response.StatusCode, body)
	}
	return page, runtime.UnmarshalAsJSON(response, &page)
}
