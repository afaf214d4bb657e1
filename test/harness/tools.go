package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

var (
	planePrograms = []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"}
	planePackages = []string{"kubernetes-server=1.34", "etcd"}

	errNoTools = fmt.Errorf("this test needs %s: put them on PATH or in $EVENKEEL_K8S_BIN, "+
		"or install micromamba, which fetches them from conda-forge (%s)",
		strings.Join(planePrograms, ", "), strings.Join(planePackages, ", "))
)

// Root is the repository's top folder.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd() // On failure the search ends at once, and paths are relative.
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			break
		}
	}
	return dir
})

// findTools returns the path of each of the control plane's programs.
func findTools() (map[string]string, error) {
	if dir := os.Getenv("EVENKEEL_K8S_BIN"); dir != "" {
		return toolsIn(dir)
	}
	if paths, err := toolsIn(""); err == nil {
		return paths, nil
	}
	prefix := filepath.Join(Root(), "bin", "k8s")
	var paths map[string]string
	err := exclusively("k8s", func() (err error) {
		if paths, err = toolsIn(filepath.Join(prefix, "bin")); err == nil {
			return nil
		}
		if _, err := exec.LookPath("micromamba"); err != nil {
			return errNoTools
		}
		install := slices.Concat([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"}, planePackages)
		if err := runInRoot("micromamba", install...); err != nil {
			return errors.Join(errNoTools, err)
		}
		paths, err = toolsIn(filepath.Join(prefix, "bin"))
		return err
	})
	return paths, err
}

// toolsIn looks in dir, or on PATH if that is empty.
func toolsIn(dir string) (map[string]string, error) {
	paths := map[string]string{}
	for _, name := range planePrograms {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		paths[name] = path
	}
	return paths, nil
}

// binary builds bin/evenkeel, unless $EVENKEEL_BIN names another.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("EVENKEEL_BIN"); path != "" {
		return filepath.Abs(path)
	}
	return build("evenkeel", "./services/evenkeel")
})

// Build compiles a main package of the root module into bin/, and returns the program's path.
func (c *Cluster) Build(name, pkg string) string {
	c.T.Helper()
	path, err := build(name, pkg)
	c.Must(err)
	return path
}

func build(name, pkg string) (string, error) {
	// go test reuses a result unless a file that the test looked at has changed.
	for _, sources := range []string{"services", "pkg"} {
		if err := filepath.WalkDir(filepath.Join(Root(), sources), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	path := filepath.Join(Root(), "bin", name)
	return path, exclusively(name, func() error { return runInRoot("go", "build", "-o", path, pkg) })
}

// exclusively keeps suites that run side by side from doing the same work at once.
func exclusively(name string, work func() error) error {
	dir := filepath.Join(Root(), "bin")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "."+name+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}

func runInRoot(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "GOWORK="+filepath.Join(Root(), "go.work")) // the same build, also for a suite outside the workspace
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
