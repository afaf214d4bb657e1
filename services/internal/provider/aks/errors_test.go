package aks

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

func answered(status int, code, message string) error {
	body := fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, code, message)
	return classify(runtime.NewResponseError(&http.Response{
		StatusCode: status, Header: http.Header{"Retry-After": {"90"}}, Body: io.NopCloser(strings.NewReader(body)),
	}))
}

func TestAnOperationInTheWayIsToldFromARejection(t *testing.T) {
	for err, want := range map[error]error{
		answered(409, "OperationNotAllowed", "There's an in-progress scale operation."): managed.ErrBusy,
		answered(400, "BadRequest", "The managed cluster shop is in Updating state."):   managed.ErrBusy,
		answered(409, "EtagMismatch", ""):                                               managed.ErrBusy,
		answered(400, "BadRequest", "The managed cluster shop is in Failed state."):     managed.ErrRejected,
		answered(403, "RequestDisallowedByPolicy", "Denied by the policy RequireTags."): managed.ErrRejected,
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestSizesAreListedAgainSoonAfterAFailureThatMayPass(t *testing.T) {
	for status, want := range map[int]time.Duration{503: retryAfter, 429: 90 * time.Second, 403: relistAfter} {
		if got := restAfter(answered(status, "Code", "")); got != want {
			t.Errorf("after HTTP %d: got %s, want %s", status, got, want)
		}
	}
}
