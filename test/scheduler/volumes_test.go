package scheduler_test

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// addStorage makes the storage classes, and free volumes for the one that provisions none.
func (w *world) addStorage() {
	class := func(name, provisioner string, mode storagev1.VolumeBindingMode, allowed ...corev1.TopologySelectorTerm) {
		w.Create(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode, AllowedTopologies: allowed,
		})
	}
	in := func(key string, values ...string) corev1.TopologySelectorTerm {
		return corev1.TopologySelectorTerm{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: key, Values: values}}}
	}
	const late = storagev1.VolumeBindingWaitForFirstConsumer
	class("immediate", driver, storagev1.VolumeBindingImmediate)
	class("attached", driver, late)
	class("zonal", "files.example.com", late, in(zoneKey, pick(w, zones...)), in("rack", "r1"))
	class("local", "kubernetes.io/no-provisioner", late)
	for range 10 {
		v := w.unlimitedVolume()
		v.Labels = map[string]string{"speed": pick(w, "fast", "slow")}
		v.Spec.StorageClassName, v.Spec.Capacity = pick(w, "local", "local", "local", "zonal"), w.storage(pick[int64](w, 1, 2, 5, 5))
		v.Spec.AccessModes = pick(w, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, v.Spec.AccessModes)
		v.Spec.VolumeMode = new(pick[corev1.PersistentVolumeMode](w, "Filesystem", "Filesystem", "Filesystem", "Block"))
		v.Spec.NodeAffinity = pick(w, onNodes(hostKey, pick(w, w.nodes...)), onNodes("rack", pick(w, "r1", "r2", "r3")))
		w.Create(v)
		if !w.oneIn(8) {
			w.makeAvailable(v)
		}
	}
}

// storage never gives the same size twice: the scheduler breaks ties between volumes by chance.
func (w *world) storage(gibibytes int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(gibibytes<<30+int64(w.serial), resource.BinarySI)}
}

func onNodes(key string, values ...string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}}
}

// volume counts toward a node's attach limit.
func (w *world) volume() *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.name("volume")}}
	v.Spec.Capacity, v.Spec.AccessModes = w.storage(5), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}
	v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: v.Name}
	return v
}

func (w *world) unlimitedVolume() *corev1.PersistentVolume {
	v := w.volume()
	v.Spec.CSI.Driver = "files.example.com"
	return v
}

func (w *world) claim(namespace, class string) *corev1.PersistentVolumeClaim {
	c := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: w.name("claim"), Namespace: namespace}}
	c.Spec.StorageClassName, c.Spec.Resources.Requests = &class, w.storage(1)
	c.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return c
}

func (w *world) boundClaim(namespace string, v *corev1.PersistentVolume, mode corev1.PersistentVolumeAccessMode) string {
	c := w.claim(namespace, "")
	c.Spec.VolumeName, c.Spec.AccessModes[0], c.Annotations = v.Name, mode, map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: c.Name}
	w.Create(v, c)
	return c.Name
}

func mount(p *corev1.Pod, claim string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: claim + "-" + string(rune('a'+len(p.Spec.Volumes))), VolumeSource: source})
}

func (w *world) mountNew(p *corev1.Pod, c *corev1.PersistentVolumeClaim) {
	w.Create(c)
	mount(p, c.Name)
}

func zonalVolume(w *world, p *corev1.Pod) {
	v := w.unlimitedVolume()
	v.Spec.NodeAffinity = pick(w, onNodes(zoneKey, pick(w, zones...)), onNodes(hostKey, pick(w, w.nodes...)), onNodes("rack", "r1", "r2"))
	mount(p, w.boundClaim(p.Namespace, v, corev1.ReadWriteOnce))
}

func labelledVolume(w *world, p *corev1.Pod) {
	v := w.unlimitedVolume()
	v.Labels = map[string]string{pick(w, zoneKey, corev1.LabelFailureDomainBetaZone): pick(w, "a", "b", "a__c")}
	mount(p, w.boundClaim(p.Namespace, v, corev1.ReadWriteOnce))
}

func staticClaim(w *world, p *corev1.Pod) {
	c := w.claim(p.Namespace, pick(w, "local", "local", "local", "zonal"))
	switch w.IntN(8) {
	case 0:
		c.Spec.Resources.Requests = w.storage(3)
	case 1:
		c.Spec.AccessModes[0] = corev1.ReadWriteMany
	case 2:
		c.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	case 3:
		c.Spec.Selector = matching("speed", "fast")
	}
	w.mountNew(p, c)
}

func unusableClaim(w *world, p *corev1.Pod) {
	if w.oneIn(4) {
		mount(p, "absent")
		return
	}
	w.mountNew(p, w.claim(p.Namespace, pick(w, "immediate", "absent", "")))
}

func zonalClaim(w *world, p *corev1.Pod) { w.mountNew(p, w.claim(p.Namespace, "zonal")) }

func selectedClaim(w *world, p *corev1.Pod) {
	c := w.claim(p.Namespace, pick(w, "attached", "attached", "zonal", "local"))
	c.Annotations = map[string]string{"volume.kubernetes.io/selected-node": pick(w, w.nodes...)}
	w.mountNew(p, c)
}

func attachments(w *world, p *corev1.Pod) {
	for range 1 + w.IntN(2) {
		if w.oneIn(2) {
			w.mountNew(p, w.claim(p.Namespace, "attached"))
		} else {
			mount(p, w.boundClaim(p.Namespace, w.volume(), corev1.ReadWriteOnce))
		}
	}
}

// mounting shares a running pod's claim, which is attached to one node already.
func mounting(mode corev1.PersistentVolumeAccessMode) step {
	return func(w *world, p *corev1.Pod) {
		if claims := w.mounted[mode]; len(claims) > 0 {
			mount(p, pick(w, claims...))
		}
	}
}

// addStorageCapacity reports room for single nodes, for a rack and for no node. Only the class "lvm" is checked against it.
func (w *world) addStorageCapacity() {
	size := func() *resource.Quantity { return new(resource.MustParse(pick(w, "0", "2Gi", "4Gi", "8Gi"))) }
	for _, class := range []string{"lvm", "unchecked"} {
		name, late := metav1.ObjectMeta{Name: class + ".example.com"}, storagev1.VolumeBindingWaitForFirstConsumer
		w.Create(
			&storagev1.CSIDriver{ObjectMeta: name, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(class == "lvm")}},
			&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: name.Name, VolumeBindingMode: &late})
	}
	topologies := []*metav1.LabelSelector{nil, matching("rack", pick(w, "r1", "r2"))}
	for _, node := range w.nodes {
		topologies = append(topologies, matching(hostKey, node))
	}
	for _, topology := range topologies {
		w.Create(&storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Name: w.name("room"), Namespace: pick(w, namespaces...)}, NodeTopology: topology,
			StorageClassName: pick(w, "lvm", "lvm", "lvm", "lvm", "unchecked"),
			Capacity:         pick(w, size(), size(), size(), nil), MaximumVolumeSize: pick(w, size(), nil, nil),
		})
	}
	// A free volume needs no capacity.
	v := w.unlimitedVolume()
	v.Spec.StorageClassName, v.Spec.NodeAffinity = "lvm", onNodes(hostKey, pick(w, w.nodes...))
	w.Create(v)
	w.makeAvailable(v)
}

func (w *world) makeAvailable(v *corev1.PersistentVolume) {
	patch := []byte(`{"status":{"phase":"Available"}}`)
	_, err := w.Kube.CoreV1().PersistentVolumes().Patch(w.T.Context(), v.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	w.Must(err)
}

func sizedClaim(w *world, p *corev1.Pod) {
	c := w.claim(p.Namespace, pick(w, "lvm", "lvm", "lvm", "lvm", "unchecked"))
	c.Spec.Resources.Requests = pick(w, w.storage(1), w.storage(3), corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")})
	if w.oneIn(6) {
		c.Annotations = map[string]string{"volume.kubernetes.io/selected-node": pick(w, w.nodes...)}
	}
	w.mountNew(p, c)
}
