package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (a *AWS) items(name string, items []string, c awsCall) (string, *refusal) {
	page, next := a.page(items, c.form.Get("NextToken"))
	return element(name, page...) + text("nextToken", next), nil
}

// describeTemplate takes a template's settings from its ID: lt-TYPE has that type, and lt-cr-1 targets the reservation cr-1.
func (*AWS) describeTemplate(c awsCall) (string, *refusal) {
	id := c.form.Get("LaunchTemplateId")
	data := text("imageId", "ami-1") + element("blockDeviceMappingSet", element("item", element("ebs", text("volumeSize", 80))))
	if rest := strings.TrimPrefix(id, "lt-"); strings.Contains(rest, ".") {
		data += text("instanceType", rest)
	} else if strings.HasPrefix(rest, "cr-") {
		data += text("instanceType", instanceType) +
			element("capacityReservationSpecification", element("capacityReservationTarget", text("capacityReservationId", rest)))
	}
	version := element("item", text("launchTemplateId", id), text("versionNumber", max(c.number("LaunchTemplateVersion.1"), 1)),
		element("launchTemplateData", data))
	return element("launchTemplateVersionSet", version), nil
}

func describeImages(awsCall) (string, *refusal) {
	return element("imagesSet", element("item", text("architecture", "x86_64"))), nil
}

func matchRequirements(c awsCall) (string, *refusal) {
	var all []string
	for _, size := range Sizes {
		if size.Cores >= c.number("InstanceRequirements.VCpuCount.Min") && c.form.Get("ArchitectureType.1") == "x86_64" {
			all = append(all, element("item", text("instanceType", size.AWS)))
		}
	}
	return element("instanceTypeSet", all...), nil
}

func (a *AWS) describeTypes(c awsCall) (string, *refusal) {
	var all []string
	for i, size := range Sizes {
		if names := c.list("Filter.1.Value.%d"); len(names) > 0 && !slices.Contains(names, size.AWS) {
			continue
		}
		all = append(all, element("item", text("instanceType", size.AWS), text("burstablePerformanceSupported", size.Cores == 2),
			element("vCpuInfo", text("defaultVCpus", size.Cores)), element("memoryInfo", text("sizeInMiB", size.GiB<<10)),
			element("processorInfo", element("supportedArchitectures", text("item", "x86_64"))),
			element("networkInfo", text("maximumNetworkInterfaces", []int{4, 8, 3}[i]), text("ipv4AddressesPerInterface", []int{15, 30, 6}[i])),
			element("ebsInfo", text("maximumEbsAttachments", 28), text("attachmentLimitType", "shared"))))
	}
	return a.items("instanceTypeSet", all, c)
}

// eachOffer leaves the large type out of the last zone.
func eachOffer(item func(size Size, zone string) string) (all []string) {
	for _, size := range Sizes {
		for _, zone := range []string{"a", "b", "c"} {
			if size.Cores < 16 || zone != "c" {
				all = append(all, element("item", text("instanceType", size.AWS), item(size, AWSRegion+zone)))
			}
		}
	}
	return all
}

func (s Size) hourly() float64 { return 0.04*float64(s.Cores) + 0.005*float64(s.GiB) }

func (a *AWS) describeOfferings(c awsCall) (string, *refusal) {
	return a.items("instanceTypeOfferingSet", eachOffer(func(_ Size, zone string) string { return text("location", zone) }), c)
}

// describeSpotPrices has the newest first, and an older price after each.
func (a *AWS) describeSpotPrices(c awsCall) (string, *refusal) {
	at := func(time string, share float64) []string {
		return eachOffer(func(size Size, zone string) string {
			return text("availabilityZone", zone) + text("spotPrice", fmt.Sprintf("%f", size.hourly()*share)) + text("timestamp", time)
		})
	}
	return a.items("spotPriceHistorySet", append(at("2026-01-02T00:00:00Z", 0.25), at("2026-01-01T00:00:00Z", 0.5)...), c)
}

func (a *AWS) getProducts(c awsCall) (string, *refusal) {
	if a.PricesDown.Load() {
		return "", &refusal{http.StatusBadRequest, "AccessDeniedException", "The price list does not answer"}
	}
	var request struct {
		NextToken string
		Filters   []struct{ Field, Value string }
	}
	if err := json.Unmarshal(c.body, &request); err != nil {
		return "", invalid("%v", err)
	}
	has := func(field, value string) bool {
		return slices.Contains(request.Filters, struct{ Field, Value string }{field, value})
	}
	var all []string
	for _, size := range Sizes {
		if has("regionCode", AWSRegion) && has("operatingSystem", "Linux") && has("tenancy", "Shared") {
			all = append(all, fmt.Sprintf(`{"product":{"attributes":{"instanceType":%q}},"terms":{"OnDemand":`+
				`{"A.B":{"priceDimensions":{"A.B.C":{"unit":"Hrs","pricePerUnit":{"USD":"%.10f"}}}}}}}`, size.AWS, size.hourly()))
		}
	}
	page, next := a.page(all, request.NextToken)
	return jsonOf(map[string]any{"PriceList": page, "NextToken": next}), nil
}

// Reserve adds an active capacity reservation, which is open or targeted.
func (a *AWS) Reserve(id, instanceType, zone, criteria string, total, available int) {
	a.state.Lock()
	defer a.state.Unlock()
	a.reservations = append(a.reservations, element("item", text("capacityReservationId", id), text("instanceType", instanceType),
		text("availabilityZone", AWSRegion+zone), text("instanceMatchCriteria", criteria), text("instancePlatform", "Linux/UNIX"),
		text("tenancy", "default"), text("totalInstanceCount", total), text("availableInstanceCount", available)))
}

func (a *AWS) describeReservations(c awsCall) (string, *refusal) {
	a.state.Lock()
	defer a.state.Unlock()
	return a.items("capacityReservationSet", a.reservations, c)
}
