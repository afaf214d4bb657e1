package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// condaPackages have the programs that some suites need beside the control plane's.
var condaPackages = map[string]string{"helm": "kubernetes-helm", "docker-compose": "docker-compose", "kubectl": "kubernetes-client=1.34"}

// Program returns the path of a program: the control plane's, or one from PATH or from
// bin/NAME/bin, where micromamba installs it if it can. Without it the test is
// skipped, or fails if CI=true.
func (c *Cluster) Program(name string) string {
	c.T.Helper()
	path, err := findProgram(name)
	if err != nil && os.Getenv("CI") != "true" {
		c.T.Skip(err)
	}
	c.Must(err)
	return path
}

func findProgram(name string) (path string, err error) {
	if slices.Contains(planePrograms, name) || name == "etcdctl" {
		tools, err := findTools()
		if err != nil || tools[name] != "" {
			return tools[name], err
		}
		return exec.LookPath(filepath.Join(filepath.Dir(tools["etcd"]), name))
	}
	if path, err = exec.LookPath(name); err == nil {
		return path, nil
	}
	prefix := filepath.Join(Root(), "bin", name)
	path = filepath.Join(prefix, "bin", name)
	err = exclusively(name, func() error {
		if _, err := exec.LookPath(path); err == nil || condaPackages[name] == "" {
			return err
		}
		return runInRoot("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", condaPackages[name])
	})
	if err != nil {
		return "", fmt.Errorf("this test needs %s on PATH: %w", name, err)
	}
	return path, nil
}
