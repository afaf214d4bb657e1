// Package aws scales Auto Scaling groups, those behind EKS's managed node groups among them.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"k8s.io/utils/ptr"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// account is one region of an account. It is a managed.Cloud, Prepayer and Notifier, and a provider.Cataloguer.
type account struct {
	region    string
	selection selection
	timing    managed.Timing
	logger    *slog.Logger

	autoscaling *autoscaling.Client
	ec2         ec2Client
	eks         *eks.Client
	pricing     *pricing.Client
	queue       *queue

	launches      managed.Cache[string, launchSettings]
	instanceTypes managed.Cache[string, []ec2types.InstanceTypeInfo]
	matchingTypes managed.Cache[string, []string]
	nodegroups    managed.Cache[nodegroupName, *ekstypes.Nodegroup]
	groupsLeft    managed.Cache[string, *int]
	// setsCapacity has, by group, the time until which LaunchInstances is not tried again.
	setsCapacity sync.Map
}

// Open returns a provider that uses the SDK's default credentials and region. The queue of notices may be empty.
func Open(config managed.Config, queueName string) (*managed.Provider, error) {
	// As in Cluster Autoscaler, the instance's own region is the last resort.
	sdk, err := defaults(sdkconfig.WithEC2IMDSRegion())
	if err != nil {
		return nil, err
	}
	return New(config, queueName, sdk)
}

// OpenRegion is Open for the catalogue of a region, in which there need be no cluster.
func OpenRegion(config managed.Config, region string) (provider.Cataloguer, error) {
	sdk, err := defaults(sdkconfig.WithRegion(region))
	if err != nil {
		return nil, err
	}
	return connect(config, "", sdk), nil
}

func defaults(region func(*sdkconfig.LoadOptions) error) (awssdk.Config, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	sdk, err := sdkconfig.LoadDefaultConfig(ctx, region)
	if err != nil {
		return sdk, fmt.Errorf("--cloud-provider=aws: check AWS_REGION and AWS_PROFILE: %w", err)
	}
	return sdk, nil
}

// New is Open with the SDK's configuration. It makes no request.
func New(config managed.Config, queueName string, sdk awssdk.Config) (_ *managed.Provider, err error) {
	if sdk.Region == "" {
		return nil, errors.New("--cloud-provider=aws: set AWS_REGION")
	}
	config.Timing.Active = cmp.Or(config.Timing.Active, 5*time.Second)
	a := connect(config, queueName, sdk)
	if a.selection, err = newSelection(config); err != nil {
		return nil, err
	}
	config.Cluster = cmp.Or(config.Cluster, sdk.Region)
	config.NoGroups = "no Auto Scaling group is opted in; check the region, --node-group-auto-discovery and --nodes"
	return managed.New(config, a, a.selection.rule)
}

func connect(config managed.Config, queueName string, sdk awssdk.Config) *account {
	a := &account{region: sdk.Region, timing: config.Timing.OrDefaults(), logger: cmp.Or(config.Logger, slog.Default())}
	// A retry that we did not see could end a second machine.
	sdk.Retryer, sdk.RetryMaxAttempts, sdk.AppID = func() awssdk.Retryer { return awssdk.NopRetryer{} }, 0, "evenkeel"
	paced := func(perSecond int, endpoint string) awssdk.Config {
		own := sdk.Copy()
		own.APIOptions = append(slices.Clone(own.APIOptions), pacing(perSecond, a.timing.Soon))
		if endpoint != "" {
			own.BaseEndpoint, own.ConfigSources = &endpoint, nil // or AWS_ENDPOINT_URL_EC2 and its like would win over the flag
		}
		return own
	}
	a.autoscaling = autoscaling.NewFromConfig(paced(10, config.Endpoint))
	a.ec2 = newEC2Client(ec2.NewFromConfig(paced(10, config.Endpoint)))
	a.eks = eks.NewFromConfig(paced(5, config.Endpoint))
	a.pricing = pricing.NewFromConfig(paced(2, cmp.Or(config.PriceEndpoint, config.Endpoint)), func(o *pricing.Options) {
		o.Region = priceListRegion(sdk.Region)
	})
	if queueName != "" {
		a.queue = &queue{client: sqs.NewFromConfig(paced(20, config.Endpoint)), name: queueName, timing: a.timing}
	}
	return a
}

// value reads one of the API's optional fields.
func value[T any](field *T) (zero T) { return ptr.Deref(field, zero) }
