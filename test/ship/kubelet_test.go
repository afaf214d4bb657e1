package ship_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"evenkeel.dev/evenkeel/test/harness"
)

const (
	namespace = "evenkeel"
	realNode  = "host"
	component = "app.kubernetes.io/component"

	defaultClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disks, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disks.example.com`
)

// kubelet plays the kubelet, DNS and kube-proxy for the pods that the real
// controllers make in the release's namespace. It works only inside settle.
type kubelet struct {
	host
	running  map[types.UID]*harness.Process
	started  []*harness.Process
	services map[string]*proxy // by name:port
}

func newKubelet(c *harness.Cluster) *kubelet {
	node := harness.Node(realNode, "2", "8Gi", nil)
	node.Spec.ProviderID = ""
	restricted := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	c.Create(node, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: restricted}})
	c.Apply(defaultClass)
	return &kubelet{host: newHost(c), running: map[types.UID]*harness.Process{}, services: map[string]*proxy{}}
}

// settle returns once every workload has rolled out, and all its pods pass their probes.
func (k *kubelet) settle() {
	k.T.Helper()
	k.Eventually("the release is ready", func() error {
		var errs []error
		pods := k.pods("")
		for i := range pods {
			errs = append(errs, k.sync(&pods[i]))
		}
		k.route(pods)
		return errors.Join(append(errs, k.rolledOut(len(pods)))...)
	})
}

func (k *kubelet) pods(name string) []corev1.Pod {
	list, err := k.Kube.CoreV1().Pods(namespace).List(k.T.Context(), metav1.ListOptions{})
	k.Must(err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return name != "" && p.Labels[component] != name })
}

func (k *kubelet) rolledOut(pods int) error {
	deployments, err := k.Kube.AppsV1().Deployments(namespace).List(k.T.Context(), metav1.ListOptions{})
	k.Must(err)
	sets, err := k.Kube.AppsV1().StatefulSets(namespace).List(k.T.Context(), metav1.ListOptions{})
	k.Must(err)
	want := 0
	for _, d := range deployments.Items {
		n, s := *d.Spec.Replicas, d.Status
		if want += int(n); s.ObservedGeneration != d.Generation || s.Replicas != n || s.UpdatedReplicas != n || s.ReadyReplicas != n {
			return fmt.Errorf("%s has %v", d.Name, &s)
		}
	}
	for _, set := range sets.Items {
		n, s := *set.Spec.Replicas, set.Status
		if want += int(n); s.ObservedGeneration != set.Generation || s.UpdatedReplicas != n || s.ReadyReplicas != n {
			return fmt.Errorf("%s has %v", set.Name, &s)
		}
	}
	return harness.Equal(pods, want)
}

func (k *kubelet) sync(pod *corev1.Pod) error {
	ctx, client, process := k.T.Context(), k.Kube.CoreV1().Pods(namespace), k.running[pod.UID]
	switch {
	case pod.DeletionTimestamp != nil:
		if process != nil && !process.Exited() {
			process.Signal(os.Interrupt)
			process.Wait()
		}
		return errors.Join(client.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)), fmt.Errorf("%s was ending", pod.Name))
	case pod.Spec.NodeName == "": // nothing binds claims here, so the scheduler would wait
		err := client.Bind(ctx,
			&corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: realNode}}, metav1.CreateOptions{})
		return errors.Join(err, fmt.Errorf("%s was not bound", pod.Name))
	case pod.Spec.NodeName != realNode:
		k.T.Fatalf("%s was put on the simulated node %s", pod.Name, pod.Spec.NodeName)
	case process != nil && process.Exited():
		k.T.Fatalf("%s ended by itself", pod.Name)
	case process == nil:
		for _, before := range pod.Spec.InitContainers {
			k.Must(harness.Equal(k.start(pod, before).Wait(), 0))
		}
		k.running[pod.UID] = k.start(pod, pod.Spec.Containers[0])
		k.started = append(k.started, k.running[pod.UID])
	}
	if err := k.probe(pod); err != nil || pod.Status.Phase == corev1.PodRunning {
		return err
	}
	ready := `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	_, err := client.Patch(ctx, pod.Name, types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
	return errors.Join(err, fmt.Errorf("%s was starting", pod.Name))
}

func (k *kubelet) probe(pod *corev1.Pod) error {
	c := pod.Spec.Containers[0]
	if c.ReadinessProbe == nil {
		return holds(k.running[pod.UID].Output(), "is ready")
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if _, err := get("http://" + k.portOf(pod, probe.HTTPGet.Port) + probe.HTTPGet.Path); err != nil {
			return fmt.Errorf("%s: %w", pod.Name, err)
		}
	}
	return nil
}

// portOf is empty if the pod has no port of that name.
func (k *kubelet) portOf(pod *corev1.Pod, name intstr.IntOrString) string {
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == name.String() {
			return k.address(pod.Name, fmt.Sprint(port.ContainerPort))
		}
	}
	return ""
}

func (k *kubelet) start(pod *corev1.Pod, c corev1.Container) *harness.Process {
	mounts, files := map[string]string{}, map[string]string{}
	for _, mount := range c.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		mounts[mount.MountPath] = k.mount(pod, volume, files)
	}
	local := func(text string) string { return k.resolve(k.localise(text, pod.Name, mounts)) }
	for path, text := range files {
		k.Must(os.WriteFile(path, []byte(local(text)), 0o600))
	}
	env := k.isolated()
	if *pod.Spec.AutomountServiceAccountToken {
		env = append(env, "KUBECONFIG="+k.KubeconfigOf(namespace, pod.Spec.ServiceAccountName))
	}
	var references []string
	for _, variable := range c.Env {
		value := cmp.Or(strings.NewReplacer(references...).Replace(variable.Value), k.valueFrom(pod, variable.ValueFrom))
		references, env = append(references, "$("+variable.Name+")", value), append(env, variable.Name+"="+local(value))
	}
	command := slices.Concat(c.Command, c.Args)
	if len(c.Command) == 0 {
		command = append([]string{"evenkeel"}, command...) // the image's entry point
	}
	for i, arg := range command {
		command[i] = local(arg)
	}
	if i := slices.Index(command, "--nats-port=4222"); i >= 0 {
		command[i] = "--nats-port=" + strings.TrimPrefix(k.address(pod.Name, "4222"), "127.0.0.1:")
	}
	if command[1] == "sandbox" {
		command = append(command, quickCloud...)
	}
	return k.Exec(env, k.program(command[0]), command[1:]...)
}

// quickCloud is all that the tests add to any command.
var quickCloud = []string{"--boot-time=200ms", "--ready-time=100ms", "--delete-time=200ms"}

// mount returns a volume's folder, and adds the files that belong in it.
func (k *kubelet) mount(pod *corev1.Pod, volume corev1.Volume, files map[string]string) string {
	ctx, core := k.T.Context(), k.Kube.CoreV1()
	if claim := volume.PersistentVolumeClaim; claim != nil {
		_, err := core.PersistentVolumeClaims(namespace).Get(ctx, claim.ClaimName, metav1.GetOptions{})
		k.Must(err)
		return k.folder(claim.ClaimName)
	}
	dir := k.folder(string(pod.UID) + volume.Name)
	if volume.ConfigMap != nil {
		source, err := core.ConfigMaps(namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		k.Must(err)
		for name, text := range source.Data {
			files[filepath.Join(dir, name)] = text
		}
	}
	if volume.Secret != nil {
		for name, data := range k.secret(volume.Secret.SecretName) {
			files[filepath.Join(dir, name)] = string(data)
		}
	}
	return dir
}

func (k *kubelet) secret(name string) map[string][]byte {
	secret, err := k.Kube.CoreV1().Secrets(namespace).Get(k.T.Context(), name, metav1.GetOptions{})
	k.Must(err)
	return secret.Data
}

func (k *kubelet) valueFrom(pod *corev1.Pod, source *corev1.EnvVarSource) string {
	switch {
	case source == nil:
		return ""
	case source.FieldRef != nil && source.FieldRef.FieldPath == "metadata.name":
		return pod.Name
	}
	value, found := k.secret(source.SecretKeyRef.Name)[source.SecretKeyRef.Key]
	if !found {
		k.T.Fatalf("%s needs %v", pod.Name, source)
	}
	return string(value)
}
