package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"
)

// launchSettings are what we use of a launch template's version, or of a launch configuration. Its user data is not kept.
type launchSettings struct {
	// revision names the template and the number of its version.
	revision, instanceType, image string
	requirements                  *ec2types.InstanceRequirements
	spot                          bool
	diskGiB                       int64
	// reservation is the capacity reservation that it targets. With shunsReservations it uses no open one.
	reservation       string
	shunsReservations bool
	// particular says that it has settings which only some instance types take.
	particular bool
}

// slowly is how long to keep what changes only when someone edits a group.
func (a *account) slowly() time.Duration { return 10 * a.timing.Rest }

func (a *account) readLaunchTemplate(ctx context.Context, id, name, version string) (launchSettings, error) {
	version = cmp.Or(version, "$Default")
	return a.launches.Get(cmp.Or(id, name)+" "+version, a.slowly(), func() (s launchSettings, err error) {
		request := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}}
		if id == "" {
			request.LaunchTemplateId, request.LaunchTemplateName = nil, &name
		}
		found, err := a.ec2.launchTemplateVersions(ctx, request)
		if err != nil || len(found.LaunchTemplateVersions) == 0 {
			return s, cmp.Or(err, fmt.Errorf("the launch template has no version %s", version))
		}
		return settingsOf(found.LaunchTemplateVersions[0]), nil
	})
}

func settingsOf(version ec2types.LaunchTemplateVersion) launchSettings {
	data := value(version.LaunchTemplateData)
	reservations, placement := value(data.CapacityReservationSpecification), value(data.Placement)
	s := launchSettings{
		revision:     fmt.Sprint(value(version.LaunchTemplateId), " ", value(version.VersionNumber)),
		instanceType: string(data.InstanceType), image: value(data.ImageId), requirements: data.InstanceRequirements,
		spot:              value(data.InstanceMarketOptions).MarketType == ec2types.MarketTypeSpot,
		reservation:       value(value(reservations.CapacityReservationTarget).CapacityReservationId),
		shunsReservations: reservations.CapacityReservationPreference == "none" || reservations.CapacityReservationTarget != nil,
		particular: data.CpuOptions != nil || data.InstanceMarketOptions != nil || data.InstanceRequirements != nil ||
			reservations.CapacityReservationTarget != nil || value(placement.GroupName)+value(placement.GroupId) != "" ||
			cmp.Or(placement.Tenancy, "default") != "default" || len(data.NetworkInterfaces) > 1,
	}
	// Bottlerocket keeps the kubelet's files on its second, larger volume.
	for _, device := range data.BlockDeviceMappings {
		s.diskGiB = max(s.diskGiB, int64(value(value(device.Ebs).VolumeSize)))
	}
	return s
}

func (g *group) launchSettings(ctx context.Context) (launchSettings, error) {
	if t := g.launchTemplate(); t != nil {
		return g.readLaunchTemplate(ctx, value(t.LaunchTemplateId), value(t.LaunchTemplateName), value(t.Version))
	}
	name := value(g.asg.LaunchConfigurationName)
	return g.launches.Get(name, g.slowly(), func() (s launchSettings, err error) {
		request := &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}}
		found, err := g.autoscaling.DescribeLaunchConfigurations(ctx, request)
		if err != nil || len(found.LaunchConfigurations) == 0 {
			return s, cmp.Or(err, fmt.Errorf("there is no launch configuration %s", name))
		}
		c := found.LaunchConfigurations[0]
		s = launchSettings{revision: name, instanceType: value(c.InstanceType), spot: value(c.SpotPrice) != ""}
		for _, device := range c.BlockDeviceMappings {
			s.diskGiB = max(s.diskGiB, int64(value(value(device.Ebs).VolumeSize)))
		}
		return s, nil
	})
}

// onDemand returns how many of the group's first machines are on-demand, and how many in a hundred of the rest.
func (g *group) onDemand() (base, percent int32) {
	distribution := value(value(g.asg.MixedInstancesPolicy).InstancesDistribution)
	return value(distribution.OnDemandBaseCapacity), ptr.Deref(distribution.OnDemandPercentageAboveBaseCapacity, 100)
}

func (g *group) mixesMarkets() bool {
	base, percent := g.onDemand()
	return percent < 100 && base+percent > 0
}

func (g *group) spot(s launchSettings) bool {
	base, percent := g.onDemand()
	return s.spot || base+percent == 0
}

// typeNames returns the instance types that the group may launch, the preferred one first.
func (g *group) typeNames(ctx context.Context, s launchSettings) (names []string, err error) {
	for _, override := range g.overrides() {
		if override.InstanceType != nil {
			names = append(names, *override.InstanceType)
		} else if override.InstanceRequirements != nil {
			matching, err := typesMeeting(ctx, g.account, override.InstanceRequirements, s.image)
			if err != nil {
				return nil, err
			}
			names = append(names, matching...)
		}
	}
	switch {
	case len(names) > 0:
		return names, nil
	case s.instanceType != "":
		return []string{s.instanceType}, nil
	case s.requirements != nil:
		return typesMeeting(ctx, g.account, s.requirements, s.image)
	}
	return nil, errors.New("it names no instance type")
}

// typesMeeting asks EC2, whose request has the same fields as either API's requirements.
func typesMeeting[R types.InstanceRequirements | ec2types.InstanceRequirements](ctx context.Context, a *account, wanted *R, image string) (
	[]string, error,
) {
	text, _ := json.Marshal(wanted) // it holds only plain values
	return a.matchingTypes.Get(image+string(text), a.slowly(), func() (names []string, err error) {
		request := &ec2.GetInstanceTypesFromInstanceRequirementsInput{VirtualizationTypes: []ec2types.VirtualizationType{"hvm"}}
		if err := json.Unmarshal(text, &request.InstanceRequirements); err != nil {
			return nil, err
		}
		images, err := a.ec2.images(ctx, &ec2.DescribeImagesInput{ImageIds: []string{image}})
		if err != nil || len(images.Images) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("there is no image %s", image))
		}
		request.ArchitectureTypes = []ec2types.ArchitectureType{ec2types.ArchitectureType(images.Images[0].Architecture)}
		found, err := allPages(ctx, ec2.NewGetInstanceTypesFromInstanceRequirementsPaginator(a.ec2, request),
			func(page *ec2.GetInstanceTypesFromInstanceRequirementsOutput) []ec2types.InstanceTypeInfoFromInstanceRequirements {
				return page.InstanceTypes
			})
		for _, each := range found {
			names = append(names, value(each.InstanceType))
		}
		if slices.Sort(names); err == nil && len(names) == 0 {
			err = errors.New("no instance type meets its requirements")
		}
		return names, err
	})
}
