package providertest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// The one cluster that AWS has, and its region.
const (
	EKSCluster = "shop"
	AWSRegion  = "eu-west-1"
)

const instanceType = "m5.xlarge"

// AutoscalerActions are those that Cluster Autoscaler's own IAM policy allows.
var AutoscalerActions = []string{
	"DescribeAutoScalingGroups", "DescribeLaunchConfigurations", "DescribeScalingActivities", "SetDesiredCapacity",
	"TerminateInstanceInAutoScalingGroup", "DescribeImages", "DescribeInstanceTypes", "DescribeLaunchTemplateVersions",
	"GetInstanceTypesFromInstanceRequirements", "DescribeNodegroup",
}

var (
	signedFor = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=[^/]+/\d+/[^/]+/(\w+)/aws4_request`)
	reads     = regexp.MustCompile(`^(Describe|List|Get|Receive|DeleteMessage)`)
	eksPath   = regexp.MustCompile(`^/clusters/([^/]+)/node-groups(?:/([^/]+))?$`)
)

// AWS answers for Auto Scaling, EC2, EKS and the price list at one address. Where AWS's references are silent, it does the worst.
type AWS struct {
	World
	// PageSize is that of every list, if it is not 0.
	PageSize int
	// AfterWrite is called once a write has been carried out, and before its answer.
	AfterWrite atomic.Pointer[func(action string)]

	allowed atomic.Pointer[[]string]
	// state guards what follows.
	state        sync.Mutex
	calls        map[string]int
	launches     map[string]launchResult
	reservations []string
}

// NewAWS returns an EKS cluster with these groups.
func NewAWS(groups ...Group) *AWS {
	a := &AWS{calls: map[string]int{}, launches: map[string]launchResult{}}
	a.start(a, groups)
	return a
}

// AllowOnly denies every other action from now on.
func (a *AWS) AllowOnly(actions []string) { a.allowed.Store(&actions) }

// Calls counts the requests so far, by action.
func (a *AWS) Calls() map[string]int {
	a.state.Lock()
	defer a.state.Unlock()
	return maps.Clone(a.calls)
}

// InstanceID is that of the machine whose node has this name.
func InstanceID(node string) string { return fmt.Sprintf("i-%x", sha256.Sum256([]byte(node)))[:19] }

func (*AWS) groupID(g *Group) string {
	if g.Created {
		return g.Name()
	}
	return groupName(g)
}

// groupName is that of the Auto Scaling group.
func groupName(g *Group) string {
	if g.SelfManaged {
		return g.Name()
	}
	return "eks-" + g.Name() + "-1a2b3c4d"
}

func (*AWS) machineName(g *Group, serial int) string {
	return fmt.Sprint(g.Name(), "-", serial, ".compute.internal")
}

func (*AWS) providerID(g *Group, m Machine) string {
	return "aws:///" + AWSRegion + m.zoneIn(g) + "/" + InstanceID(m.Name)
}

func (m Machine) zoneIn(g *Group) string {
	if m.Zone != "" {
		return m.Zone
	}
	return g.Zone[:1]
}

func (*AWS) labels(g *Group) map[string]string {
	labels := g.ownLabels()
	labels["node.kubernetes.io/instance-type"], labels["topology.kubernetes.io/region"] = g.size().AWS, AWSRegion
	labels["topology.kubernetes.io/zone"] = AWSRegion + g.Zone[:1]
	if !g.SelfManaged {
		labels["eks.amazonaws.com/nodegroup"], labels["eks.amazonaws.com/capacityType"] = g.Name(), capacityType(g)
	}
	return labels
}

func capacityType(g *Group) string {
	if g.Spot {
		return "SPOT"
	}
	return "ON_DEMAND"
}

// awsCall is a request in any of AWS's protocols.
type awsCall struct {
	service, action string
	form            url.Values
	body            []byte
	// nodegroup is the name in the path of a call to EKS.
	nodegroup string
}

func parseCall(r *http.Request) (c awsCall) {
	c.body, _ = io.ReadAll(r.Body) // a short body is a bad request
	r.Body = io.NopCloser(bytes.NewReader(c.body))
	if signed := signedFor.FindStringSubmatch(r.Header.Get("Authorization")); signed != nil {
		c.service = signed[1]
	}
	if parts := eksPath.FindStringSubmatch(r.URL.Path); parts != nil {
		actions := map[string]string{"GET true": "ListNodegroups", "GET false": "DescribeNodegroup", "POST true": "CreateNodegroup"}
		actions["DELETE false"] = "DeleteNodegroup"
		c.action, c.nodegroup, c.form = actions[fmt.Sprint(r.Method, " ", parts[2] == "")], parts[2], r.URL.Query()
	} else if _, target, named := strings.Cut(r.Header.Get("X-Amz-Target"), "."); named {
		c.action = target
	} else {
		c.form, _ = url.ParseQuery(string(c.body)) // likewise
		c.action = c.form.Get("Action")
	}
	return c
}

// list returns the values of a numbered parameter, whose name has a %d.
func (c awsCall) list(name string) (values []string) {
	for i := 1; c.form.Has(fmt.Sprintf(name, i)); i++ {
		values = append(values, c.form.Get(fmt.Sprintf(name, i)))
	}
	return values
}

func (c awsCall) number(name string) int {
	n, _ := strconv.Atoi(c.form.Get(name)) // absent is 0
	return n
}

// Handler is every service's endpoint.
func (a *AWS) Handler() http.Handler {
	writes := func(r *http.Request) bool { return !reads.MatchString(parseCall(r).action) }
	throttle := func(w http.ResponseWriter, r *http.Request) {
		c := parseCall(r)
		code := map[string]string{"autoscaling": "Throttling", "ec2": "RequestLimitExceeded", "eks": "TooManyRequestsException"}[c.service]
		c.refuse(w, &refusal{http.StatusBadRequest, code, "Rate exceeded"})
	}
	return a.GuardBy(http.HandlerFunc(a.serve), writes, throttle)
}

func (a *AWS) serve(w http.ResponseWriter, r *http.Request) {
	c := parseCall(r)
	a.state.Lock()
	a.calls[c.action]++
	a.state.Unlock()
	result, refused := a.dispatch(c)
	if after := a.AfterWrite.Load(); after != nil && !reads.MatchString(c.action) {
		(*after)(c.action)
	}
	switch {
	case refused != nil:
		c.refuse(w, refused)
	case c.service == "autoscaling":
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", c.action, result)
	case c.service == "ec2":
		fmt.Fprintf(w, "<%[1]sResponse>%[2]s</%[1]sResponse>", c.action, result)
	default:
		answer(w, http.StatusOK, result)
	}
}

func (a *AWS) dispatch(c awsCall) (string, *refusal) {
	if allowed := a.allowed.Load(); c.service == "" || allowed != nil && !slices.Contains(*allowed, c.action) {
		return "", &refusal{http.StatusForbidden, "AccessDenied", "The role may not perform " + c.service + ":" + c.action}
	}
	a.launchMissing()
	action := map[string]func(awsCall) (string, *refusal){
		"DescribeAutoScalingGroups": a.describeGroups, "DescribeScalingActivities": a.describeActivities,
		"SetDesiredCapacity": a.setCapacity, "LaunchInstances": a.launch, "TerminateInstanceInAutoScalingGroup": a.terminate,
		"CreateAutoScalingGroup": a.createGroup, "DeleteAutoScalingGroup": a.deleteGroup, "DescribeAccountLimits": a.describeLimits,

		"DescribeLaunchTemplateVersions": a.describeTemplate, "DescribeInstanceTypes": a.describeTypes,
		"DescribeInstanceTypeOfferings": a.describeOfferings, "DescribeSpotPriceHistory": a.describeSpotPrices,
		"DescribeCapacityReservations": a.describeReservations, "DescribeImages": describeImages,
		"GetInstanceTypesFromInstanceRequirements": matchRequirements, "GetProducts": a.getProducts,

		"ListNodegroups": a.listNodegroups, "DescribeNodegroup": a.describeNodegroup,
		"CreateNodegroup": a.createNodegroup, "DeleteNodegroup": a.deleteNodegroup,
	}[c.action]
	if action == nil {
		return "", &refusal{http.StatusBadRequest, "InvalidAction", "There is no action " + c.action}
	}
	return action(c)
}

func (c awsCall) refuse(w http.ResponseWriter, r *refusal) {
	w.Header().Set("X-Amzn-Errortype", r.code)
	w.WriteHeader(r.status)
	switch fault := element("Error", text("Code", r.code), text("Message", r.message)); c.service {
	case "autoscaling":
		fmt.Fprint(w, element("ErrorResponse", fault))
	case "ec2":
		fmt.Fprint(w, element("Response", element("Errors", fault)))
	default:
		fmt.Fprint(w, jsonOf(map[string]string{"message": r.message}))
	}
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "ValidationError", fmt.Sprintf(format, args...)}
}

// page returns the items from a token on, and the next token if there are more.
func (a *AWS) page(items []string, token string) (page []string, next string) {
	size := a.PageSize
	if size == 0 {
		size = pageSize
	}
	from, _ := strconv.Atoi(token) // the first has none
	page = items[min(from, len(items)):]
	if len(page) > size {
		return page[:size], strconv.Itoa(from + size)
	}
	return page, ""
}

func element(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

// text leaves an empty value out.
func text(name string, value any) string {
	if value == "" {
		return ""
	}
	return element(name, html.EscapeString(fmt.Sprint(value)))
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value) // it holds only plain values
	return string(text)
}
