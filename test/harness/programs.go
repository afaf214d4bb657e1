package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// condaPackages have the programs that some suites need beside the control plane's.
var condaPackages = map[string]string{
	"helm": "kubernetes-helm", "docker-compose": "docker-compose", "kubectl": "kubernetes-client=1.34",
	"moto_server": "moto=5.1.22 flask flask-cors",
}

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
	// Versions of moto differ in the actions that they have, so only the pinned one will do.
	if path, err = exec.LookPath(name); err == nil && name != "moto_server" {
		return path, nil
	}
	prefix := filepath.Join(Root(), "bin", name)
	path = filepath.Join(prefix, "bin", name)
	err = exclusively(name, func() error {
		if _, err := exec.LookPath(path); err == nil || condaPackages[name] == "" {
			return err
		}
		create := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
		return runInRoot("micromamba", append(create, strings.Fields(condaPackages[name])...)...)
	})
	if err != nil {
		return "", fmt.Errorf("this test needs %s on PATH, or as %s: %w", name, filepath.Join("bin", name, "bin", name), err)
	}
	return path, nil
}
