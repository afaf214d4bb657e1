package providertest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// gRPC's codes.
const codeUnknown, codeResourceExhausted, codeUnimplemented = 2, 8, 12

// GRPC is an externalgrpc server. It encodes by field number, and shares no types with the client.
type GRPC struct {
	World
	// Old speaks the protocol as it was before 1.35. It also gives instances no state unless they failed, and has no prices.
	Old bool
	// Silent is the call that gets no answer, and Failing the one that gets an error.
	Silent, Failing atomic.Pointer[string]
}

// NewGRPC returns a server with these groups. Their tags give bounds, prices and options.
func NewGRPC(groups ...Group) *GRPC {
	s := &GRPC{}
	s.start(s, groups)
	return s
}

func (*GRPC) groupID(g *Group) string                 { return "pools/" + g.Name() }
func (*GRPC) machineName(g *Group, serial int) string { return fmt.Sprint(g.Name(), "-", serial) }
func (*GRPC) providerID(_ *Group, m Machine) string   { return "other://region/" + InstanceID(m.Name) }

func (*GRPC) labels(g *Group) map[string]string {
	labels := g.ownLabels()
	labels[corev1.LabelTopologyZone], labels[corev1.LabelInstanceTypeStable] = "zone-"+g.Zone, "plain"
	return labels
}

// fields is a message: for each number, the bytes of its values.
type fields map[protowire.Number][][]byte

func decode(data []byte) fields {
	all := fields{}
	for len(data) > 0 {
		number, kind, tag := protowire.ConsumeTag(data)
		length := protowire.ConsumeFieldValue(number, kind, data[max(tag, 0):])
		if tag < 0 || length < 0 {
			break
		}
		value := data[tag : tag+length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		all[number], data = append(all[number], value), data[tag+length:]
	}
	return all
}

func (f fields) bytes(number protowire.Number) []byte { return bytes.Join(f[number], nil) }

func (f fields) integer(number protowire.Number) int {
	n, _ := protowire.ConsumeVarint(f.bytes(number))
	return int(n)
}

func nested(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(parts, nil))
}

func integer(number protowire.Number, n int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
}

func double(number protowire.Number, bits []byte) []byte {
	return append(protowire.AppendTag(nil, number, protowire.Fixed64Type), bits...)
}

func bitsOf(text string) []byte {
	f, _ := strconv.ParseFloat(strings.Replace(text, "_", ".", 1), 64) // a test gives it
	return protowire.AppendFixed64(nil, math.Float64bits(f))
}

// Handler needs HTTP/2.
func (s *GRPC) Handler() http.Handler {
	writes := func(r *http.Request) bool {
		return strings.Contains(r.URL.Path, "crease") || strings.HasSuffix(r.URL.Path, "DeleteNodes")
	}
	throttle := func(w http.ResponseWriter, _ *http.Request) {
		reply(w, nil, &refusal{status: codeResourceExhausted, message: "slow down"})
	}
	return s.GuardBy(http.HandlerFunc(s.serve), writes, throttle)
}

func (s *GRPC) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short body is an empty request
	method := strings.TrimPrefix(r.URL.Path, "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/")
	if silent := s.Silent.Load(); silent != nil && *silent == method {
		<-r.Context().Done()
		return
	}
	if failing := s.Failing.Load(); failing != nil && *failing == method {
		reply(w, nil, &refusal{status: codeUnknown, message: "the cloud said no"})
		return
	}
	response, refused := s.dispatch(method, decode(body[min(5, len(body)):]))
	reply(w, response, refused)
}

func reply(w http.ResponseWriter, message []byte, refused *refusal) {
	w.Header().Set("Content-Type", "application/grpc")
	if refused != nil {
		w.Header().Set("Grpc-Status", strconv.Itoa(refused.status))
		w.Header().Set("Grpc-Message", url.PathEscape(refused.message))
		return
	}
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)) // the client may have left
	w.Header().Set("Grpc-Status", "0")
}

func (s *GRPC) dispatch(method string, request fields) (response []byte, refused *refusal) {
	switch method {
	case "Refresh":
		return nil, nil
	case "NodeGroups":
		for _, g := range s.shown() {
			least, _ := strconv.Atoi(g.Tags["evenkeel-min"]) // absent is 0
			if most, err := strconv.Atoi(g.Tags["evenkeel-max"]); err == nil {
				response = append(response, nested(1, nested(1, []byte(s.groupID(g))), integer(2, least), integer(3, most))...)
			}
		}
		return response, nil
	case "NodeGroupIncreaseSize", "NodeGroupDecreaseTargetSize", "NodeGroupDeleteNodes":
		refused = &refusal{status: codeUnknown, message: "no such group"}
		s.Edit(path.Base(string(request.bytes(2))), func(g *Group) { refused = s.write(g, method, request) })
		return nil, refused
	case "PricingNodePrice":
		return s.price(request)
	}
	g := find(s.shown(), path.Base(string(request.bytes(1))))
	switch {
	case g == nil:
		return nil, &refusal{status: codeUnknown, message: "no such group"}
	case method == "NodeGroupTargetSize":
		return integer(1, g.desired()), nil
	case method == "NodeGroupNodes":
		return s.instances(g), nil
	case method == "NodeGroupTemplateNodeInfo":
		return s.template(g), nil
	case method == "NodeGroupGetOptions":
		return s.options(g, decode(request.bytes(2)))
	}
	return nil, &refusal{status: codeUnimplemented}
}

// write counts every delta, and shrinks again for a machine that is already going.
func (s *GRPC) write(g *Group, method string, request fields) *refusal {
	switch delta := int(int32(request.integer(1))); {
	case method == "NodeGroupIncreaseSize" && g.Vanish:
		g.Missing += delta
	case method == "NodeGroupIncreaseSize":
		s.resize(g, len(g.Staying())+delta)
	case method == "NodeGroupDecreaseTargetSize" && (delta >= 0 || -delta > g.Missing):
		return &refusal{status: codeUnknown, message: "that would delete existing nodes"}
	case method == "NodeGroupDecreaseTargetSize":
		g.Missing += delta
	default:
		return s.deleteNodes(g, request[1])
	}
	return nil
}

func (s *GRPC) deleteNodes(g *Group, nodes [][]byte) *refusal {
	var names []string
	for _, each := range nodes {
		node := decode(each)
		at := slices.IndexFunc(g.Machines, func(m Machine) bool { return s.providerID(g, m) == string(node.bytes(1)) })
		// Some servers go by the node's name or labels.
		if at < 0 || g.Machines[at].Running && string(node.bytes(2)) == g.Machines[at].Name && len(node[3]) == 0 {
			return &refusal{status: codeUnknown, message: "the node is not in this group"}
		}
		if staying := g.Staying(); g.Machines[at].Deleting && len(staying) > 0 {
			names, g.Undrained = append(names, staying[0]), g.Undrained+1
		}
		names = append(names, g.Machines[at].Name)
	}
	g.delete(names)
	return nil
}

func (s *GRPC) instances(g *Group) (response []byte) {
	for _, m := range g.Machines {
		state, failure := 2, nested(2)
		switch {
		case m.Fault != "" && !m.Deleting:
			failure = nested(2, nested(1, []byte(m.Fault)), nested(2, []byte("it cannot be made")), integer(3, 1))
		case s.Old:
			state = 0
		case m.Deleting:
			state = 3
		case m.Running:
			state = 1
		}
		response = append(response, nested(1, nested(1, []byte(s.providerID(g, m))), nested(2, integer(1, state), failure))...)
	}
	return response
}

func (s *GRPC) template(g *Group) []byte {
	node := s.node(g, Machine{Name: fmt.Sprint("template-", time.Now().UnixNano())})
	node.Status.Capacity["memory"], node.Status.Capacity["nvidia.com/gpu"] = resource.MustParse("16Gi"), resource.MustParse("0")
	node.ObjectMeta = metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, Annotations: maps.Clone(g.Tags)}
	data, _ := node.Marshal() // it is valid
	if s.Old {
		return nested(1, data)
	}
	return nested(2, data)
}

func (s *GRPC) price(request fields) ([]byte, *refusal) {
	if s.Old {
		return nil, &refusal{status: codeUnimplemented}
	}
	if decode(request.bytes(5)).integer(1)-decode(request.bytes(4)).integer(1) != 3600 {
		return nil, &refusal{status: codeUnknown, message: "request fields were nil"}
	}
	for _, each := range decode(request.bytes(1))[4] {
		if annotation := decode(each); string(annotation.bytes(1)) == "evenkeel-hourly-price" {
			return double(1, bitsOf(string(annotation.bytes(2)))), nil
		}
	}
	return nil, nil
}

// options sends the defaults back, but for what the tags threshold, unneeded and whole say. Such a group ignores DaemonSets.
func (s *GRPC) options(g *Group, defaults fields) ([]byte, *refusal) {
	unneeded, err := time.ParseDuration(g.Tags["unneeded"])
	if err != nil {
		return nil, &refusal{status: codeUnknown, message: "GetOptions not implemented"}
	}
	own := [][]byte{double(1, bitsOf(g.Tags["threshold"])), double(2, defaults.bytes(2)), integer(6, len(g.Tags["whole"])), integer(7, 1)}
	if s.Old {
		own = append(own, nested(3, integer(1, int(unneeded))), nested(4, defaults.bytes(4)), nested(5, defaults.bytes(5)))
	} else {
		own = append(own, nested(8, integer(1, int(unneeded.Seconds()))), nested(9, defaults.bytes(9)), nested(10, defaults.bytes(10)))
	}
	return nested(1, own...), nil
}
