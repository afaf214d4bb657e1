package aks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// OperationNotAllowed is the code both of an operation in the way and of a quota, so the words decide.
var busyWords = regexp.MustCompile(`(?i)in.?progress\b|\bEtag|PreconditionFailed|Preempted|is in \w+ing state`)

// classify says what an error means for the request.
func classify(err error) error {
	failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if ok && failed.RawResponse != nil && verdict(failed.RawResponse.StatusCode) {
		return fmt.Errorf("%w: %w", managed.ErrRejected, err)
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	text := answerText(answer)
	switch status := answer.StatusCode; {
	case status == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(answer.RawResponse.Header.Get("Retry-After")) // without it there is a default
		return &managed.ThrottledError{After: time.Duration(seconds) * time.Second, Err: errors.New(text)}
	case status == http.StatusPreconditionFailed, verdict(status) && busyWords.MatchString(text):
		return fmt.Errorf("%w: %s", managed.ErrBusy, text)
	case verdict(status), provider.IsShortage(text):
		return fmt.Errorf("%w: %s", managed.ErrRejected, text)
	}
	return errors.New(text)
}

func verdict(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

// answerText is one line in place of the SDK's dump. Resource Manager wraps an error, and AKS does not.
func answerText(answer *azcore.ResponseError) string {
	var wrapped struct {
		Error *armcontainerservice.ErrorDetail
	}
	var bare armcontainerservice.ErrorDetail
	body, _ := runtime.Payload(answer.RawResponse) // the SDK has read it already
	_ = json.Unmarshal(body, &wrapped)             // a gateway's page leaves the status to go by
	_ = json.Unmarshal(body, &bare)
	return fmt.Sprintf("HTTP %d %s", answer.StatusCode, cmp.Or(detailText(wrapped.Error), detailText(&bare), answer.ErrorCode))
}

// detailText includes the nested errors, since the cause is often the innermost.
func detailText(detail *armcontainerservice.ErrorDetail) string {
	if detail == nil {
		return ""
	}
	text := strings.Trim(value(detail.Code)+": "+value(detail.Message), ": ")
	for _, inner := range detail.Details {
		text += " " + detailText(inner)
	}
	return strings.Join(strings.Fields(text), " ")
}
