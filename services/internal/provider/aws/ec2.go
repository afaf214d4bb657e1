package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// ec2Client has the few calls that evenkeel makes. Once the SDK's own client is reachable from
// an interface, the linker keeps all its hundreds of calls, which add a fifth to the binary.
type ec2Client struct {
	capacityReservations   ec2Call[ec2.DescribeCapacityReservationsInput, ec2.DescribeCapacityReservationsOutput]
	images                 ec2Call[ec2.DescribeImagesInput, ec2.DescribeImagesOutput]
	instanceTypeOfferings  ec2Call[ec2.DescribeInstanceTypeOfferingsInput, ec2.DescribeInstanceTypeOfferingsOutput]
	instanceTypes          ec2Call[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	launchTemplateVersions ec2Call[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput]
	spotPriceHistory       ec2Call[ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput]
	matchingTypes          ec2Call[ec2.GetInstanceTypesFromInstanceRequirementsInput, ec2.GetInstanceTypesFromInstanceRequirementsOutput]
}

type ec2Call[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

func newEC2Client(sdk *ec2.Client) ec2Client {
	return ec2Client{
		capacityReservations:   sdk.DescribeCapacityReservations,
		images:                 sdk.DescribeImages,
		instanceTypeOfferings:  sdk.DescribeInstanceTypeOfferings,
		instanceTypes:          sdk.DescribeInstanceTypes,
		launchTemplateVersions: sdk.DescribeLaunchTemplateVersions,
		spotPriceHistory:       sdk.DescribeSpotPriceHistory,
		matchingTypes:          sdk.GetInstanceTypesFromInstanceRequirements,
	}
}

// The SDK's paginators need these as methods.

func (c ec2Client) DescribeCapacityReservations(
	ctx context.Context, in *ec2.DescribeCapacityReservationsInput, options ...func(*ec2.Options),
) (*ec2.DescribeCapacityReservationsOutput, error) {
	return c.capacityReservations(ctx, in, options...)
}

func (c ec2Client) DescribeInstanceTypeOfferings(
	ctx context.Context, in *ec2.DescribeInstanceTypeOfferingsInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	return c.instanceTypeOfferings(ctx, in, options...)
}

func (c ec2Client) DescribeInstanceTypes(
	ctx context.Context, in *ec2.DescribeInstanceTypesInput, options ...func(*ec2.Options),
) (*ec2.DescribeInstanceTypesOutput, error) {
	return c.instanceTypes(ctx, in, options...)
}

func (c ec2Client) DescribeSpotPriceHistory(
	ctx context.Context, in *ec2.DescribeSpotPriceHistoryInput, options ...func(*ec2.Options),
) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	return c.spotPriceHistory(ctx, in, options...)
}

func (c ec2Client) GetInstanceTypesFromInstanceRequirements(
	ctx context.Context, in *ec2.GetInstanceTypesFromInstanceRequirementsInput, options ...func(*ec2.Options),
) (*ec2.GetInstanceTypesFromInstanceRequirementsOutput, error) {
	return c.matchingTypes(ctx, in, options...)
}
