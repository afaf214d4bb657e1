package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// These plugins wait for controllers that do not run here, or keep a test from
// setting a pod's priority and overhead directly.
const disabledAdmission = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection,Priority,RuntimeClass"

// plane is etcd, kube-apiserver, kube-scheduler and perhaps kube-controller-manager.
type plane struct {
	dir      string
	tools    map[string]string
	children []*child

	kubeconfig string
	config     *rest.Config
	kube       kubernetes.Interface
	dynamic    dynamic.Interface
	metadata   metadata.Interface
	// builtIn holds what the API server made by itself, which emptying spares.
	builtIn map[string]bool
}

func startPlane(controllers []string) (_ *plane, err error) {
	p := new(plane)
	if p.tools, err = findTools(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "evenkeel-plane-"); err != nil {
		return nil, err
	}
	if err := p.start(controllers); err != nil {
		for _, c := range p.children {
			err = fmt.Errorf("%w\n\n%s:\n%s", err, c.cmd.Path, c.tail())
		}
		p.stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return p, nil
}

func (p *plane) start(controllers []string) error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	etcd, peer, server, token := "http://"+addresses[0], "http://"+addresses[1], addresses[2], rand.Text()
	err = p.launch("etcd", "--data-dir="+p.path("etcd"), "--unsafe-no-fsync", "--initial-cluster=default="+peer,
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer)
	if err != nil {
		return err
	}
	if err := p.launchAPIServer(etcd, server, token); err != nil {
		return err
	}
	p.kubeconfig = p.path("kubeconfig")
	if err := p.writeKubeconfig(p.kubeconfig, "https://"+server, token); err != nil {
		return err
	}
	if err := poll(Patience, p.connect); err != nil {
		return err
	}
	if err := p.noteBuiltIn(context.Background()); err != nil {
		return err
	}
	common := []string{
		"--kubeconfig=" + p.kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
	if len(controllers) > 0 {
		if err := p.launch("kube-controller-manager", append(common, "--controllers="+strings.Join(controllers, ","))...); err != nil {
			return err
		}
	}
	return p.launch("kube-scheduler", common...)
}

func (p *plane) launchAPIServer(etcd, address, token string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	keyFile, tokenFile := p.path("accounts.key"), p.path("tokens.csv")
	if err := errors.Join(os.WriteFile(keyFile, key, 0o600),
		os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600)); err != nil {
		return err
	}
	return p.launch("kube-apiserver", "--etcd-servers="+etcd, "--cert-dir="+p.dir,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16", "--token-auth-file="+tokenFile, "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=evenkeel-test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		"--disable-admission-plugins="+disabledAdmission)
}

func (p *plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) launch(program string, args ...string) error {
	c, err := spawn(p.path(program+".log"), nil, p.tools[program], args...)
	if err == nil {
		p.children = append(p.children, c)
	}
	return err
}

func (p *plane) writeKubeconfig(path, server, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server, CertificateAuthority: p.path("apiserver.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

// connect fails until the API server has written its certificate and is ready.
func (p *plane) connect() (err error) {
	if p.config, err = clientcmd.BuildConfigFromFlags("", p.kubeconfig); err != nil {
		return err
	}
	p.config.QPS, p.config.WarningHandler = -1, rest.NoWarnings{}
	if p.kube, err = kubernetes.NewForConfig(p.config); err != nil {
		return err
	}
	p.dynamic, p.metadata = dynamic.NewForConfigOrDie(p.config), metadata.NewForConfigOrDie(p.config)
	return p.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
}

func (p *plane) stop() {
	for _, c := range slices.Backward(p.children) {
		c.kill()
	}
	_ = os.RemoveAll(p.dir) // It is in the temporary folder either way.
}

// StartScheduler runs a second kube-scheduler until the test ends. The text is
// the body of a KubeSchedulerConfiguration, and must give its profile another name.
func (c *Cluster) StartScheduler(configuration string) {
	c.T.Helper()
	dir := c.T.TempDir()
	head := fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q, qps: 500, burst: 1000}
`, c.Kubeconfig)
	file := filepath.Join(dir, "scheduler.yaml")
	c.Must(os.WriteFile(file, []byte(head+configuration), 0o600))
	scheduler, err := spawn(filepath.Join(dir, "output"), nil, c.plane.tools["kube-scheduler"], "--config="+file, "--secure-port=0")
	c.Must(err)
	c.T.Cleanup(func() {
		if scheduler.exited() {
			c.T.Errorf("kube-scheduler ended:\n%s", scheduler.tail())
		}
		scheduler.kill()
	})
}
