//go:build !nocloud

package main

import (
	"evenkeel.dev/evenkeel/services/internal/provider/aks"
	"evenkeel.dev/evenkeel/services/internal/provider/aws"
	"evenkeel.dev/evenkeel/services/internal/provider/gke"
)

var (
	openAKS, openGKE                  = aks.Open, gke.Open
	openAzureRegion, openGoogleRegion = aks.OpenRegion, gke.OpenRegion
	openAWS, openAWSRegion            = aws.Open, aws.OpenRegion
)
