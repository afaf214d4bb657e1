package main

import (
	"os"
	"testing"

	"github.com/spf13/cobra"
)

// Without a region, AWS's SDK would ask the machine's metadata service, or take the developer's own account.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "",
	} {
		cobra.CheckErr(os.Setenv(name, value))
	}
	m.Run()
}
