package provider

import (
	"regexp"
	"strings"
)

// The clouds' own codes and wording, which Cluster API's providers pass on too.
var (
	shortageWords = regexp.MustCompile(`(?i)` + strings.Join([]string{
		// AWS
		`Insufficient(Instance|Host|ReservedInstance)?Capacity|UnfulfillableCapacity|capacity-not-available|ReservationCapacityExceeded`,
		// Azure
		`\b(Zonal)?AllocationFail(ed|ure)|Overconstrained(Zonal)?AllocationRequest|SkuNotAvailable`,
		// GCP
		`RESOURCE_POOL_EXHAUSTED|INSUFFICIENT_CAPACITY|does not have enough resources available|stock-?out`,
		// Alibaba, OpenStack, OCI, Hetzner
		`OperationDenied\.NoStock|No valid host was found|out of host capacity|resource_unavailable`,
		// Any
		`out.?of.?(stock|capacity)|insufficient capacity|(not (currently )?have|no) (sufficient|spot) .{0,40}capacity`,
	}, "|"))
	limitWords = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`quota|(Vcpu|Instance|Volume)LimitExceeded|MaxSpotInstanceCountExceeded|resource_limit_exceeded|PublicIPCountLimitReached`,
		`IP_SPACE_EXHAUSTED|SubnetIsFull|InsufficientSubnetSize|InsufficientFreeAddressesInSubnet`,
		// A scaling activity on AWS has no code.
		`current (vCPU|instance) limit|Max spot instance count exceeded|not enough free addresses`,
	}, "|"))
)

// IsShortage says whether an error's text means that the cloud has run out of such machines.
func IsShortage(text string) bool { return shortageWords.MatchString(text) && !IsLimit(text) }

// IsLimit says whether an error's text names a limit of the account's own: a quota, or a full subnet.
func IsLimit(text string) bool { return limitWords.MatchString(text) }
