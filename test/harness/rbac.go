package harness

import (
	"errors"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Allow is a rule, with its verbs and resources separated by spaces.
func Allow(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources)}
}

// AutoscalerRules are the rights that users of Cluster Autoscaler on Cluster API have granted already.
func AutoscalerRules() []rbacv1.PolicyRule {
	const read = "get list watch"
	return []rbacv1.PolicyRule{
		Allow(read, "", "nodes pods namespaces services replicationcontrollers persistentvolumes persistentvolumeclaims"),
		Allow(read, "apps", "daemonsets replicasets statefulsets"),
		Allow(read, "batch", "jobs"),
		Allow("list watch", "policy", "poddisruptionbudgets"),
		Allow(read, "storage.k8s.io", "storageclasses csinodes csidrivers csistoragecapacities volumeattachments"),
		Allow("update", "", "nodes"),
		Allow("create", "", "pods/eviction"),
		Allow("create patch", "", "events"),
		Allow(read+" create update delete", "", "configmaps"),
		Allow("create get update", "coordination.k8s.io", "leases"),
		Allow(read, clusterAPI, "machinedeployments machinesets machinepools machines"),
		Allow("update", clusterAPI, "machines"),
		Allow("get patch", clusterAPI, "machinedeployments/scale machinesets/scale machinepools/scale"),
		Allow(read, "infrastructure."+clusterAPI, "*"),
	}
}

// KubeconfigFor makes a ServiceAccount with exactly these rights, in a ClusterRole
// of the same name, and returns the path of its kubeconfig.
func (c *Cluster) KubeconfigFor(name string, rules ...rbacv1.PolicyRule) string {
	c.T.Helper()
	c.Create(
		&corev1.ServiceAccount{ObjectMeta: named(name)},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: name}},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
		},
	)
	if len(rules) > 0 {
		c.WaitAllowed(name, rules[0])
	}
	return c.KubeconfigOf(Namespace, name)
}

// WaitAllowed waits until a ServiceAccount may do the first thing that a rule names.
func (c *Cluster) WaitAllowed(account string, rule rbacv1.PolicyRule) {
	c.T.Helper()
	action := &authorizationv1.ResourceAttributes{Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
	action.Resource, action.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	if len(rule.ResourceNames) > 0 {
		action.Name = rule.ResourceNames[0]
	}
	user := "system:serviceaccount:" + Namespace + ":" + account
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: action}}
	c.Eventually("the role is in force", func() error {
		answer, err := c.Kube.AuthorizationV1().SubjectAccessReviews().Create(c.T.Context(), question, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			return errors.New("it is not")
		}
		return err
	})
}

// KubeconfigOf returns the path of a kubeconfig for a ServiceAccount that exists.
func (c *Cluster) KubeconfigOf(namespace, account string) string {
	c.T.Helper()
	token, err := c.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(c.T.Context(), account, &authenticationv1.TokenRequest{},
		metav1.CreateOptions{})
	c.Must(err)
	path := filepath.Join(c.T.TempDir(), "kubeconfig")
	c.Must(c.plane.writeKubeconfig(path, c.REST.Host, token.Status.Token))
	return path
}
