package provider

import "testing"

func TestAShortageIsToldFromALimitAndAMistake(t *testing.T) {
	for text, want := range map[string]string{
		"AllocationFailed": "shortage",
		"ProvisioningState/failed/ZonalAllocationFailed":       "shortage",
		"OverconstrainedZonalAllocationRequest":                "shortage",
		"SkuNotAvailable":                                      "shortage",
		"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS":            "shortage",
		"GCE_STOCKOUT":                                         "shortage",
		"the zone does not currently have sufficient capacity": "shortage",
		"ErrCode_InsufficientVCPUQuota":                        "limit",
		"OperationNotAllowed: over the approved Cores quota":   "limit",
		"QUOTA_EXCEEDED":                                       "limit",
		"IP_SPACE_EXHAUSTED_WITH_DETAILS":                      "limit",
		"SubnetIsFull":                                         "limit",
		"There is no Spot capacity available":                  "shortage",
		"more than your current vCPU limit of 32 allows":       "limit",
		"Max spot instance count exceeded":                     "limit",
		"There are not enough free addresses in subnet":        "limit",
		"VMDeallocationFailed":                                 "other",
		"VMExtensionProvisioningError":                         "other",
		"PERMISSIONS_ERROR":                                    "other",
		"CONDITION_NOT_MET":                                    "other",
	} {
		if IsShortage(text) != (want == "shortage") || IsLimit(text) != (want == "limit") {
			t.Errorf("%s: shortage %t, limit %t; want %s", text, IsShortage(text), IsLimit(text), want)
		}
	}
}
