package gke

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"evenkeel.dev/evenkeel/services/internal/provider"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

// statusCancelled is the answer to a call that was cut short, perhaps after it had done its work.
const statusCancelled = 499

var (
	// Compute Engine throttles with 403, like a missing permission.
	throttleWords = regexp.MustCompile(`(?i)rate_?Limit_?Exceeded|OPERATION_RATE_EXCEEDED`)
	busyWords     = regexp.MustCompile(`(?i)resource_?Not_?Ready|incompatible operation|is currently (being created|\w+ing)`)
)

// classify says what an error means for the request.
func classify(err error) error {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	var reasons []string
	for _, item := range answer.Errors {
		reasons = append(reasons, item.Reason)
	}
	seconds, _ := strconv.Atoi(answer.Header.Get("Retry-After")) // without it there is a default
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", answer.Code, strings.Join(reasons, ", "))) + ": " + answer.Message
	return judge(answer.Code, text, time.Duration(seconds)*time.Second)
}

// result is classify for an operation that is done.
func result(operation *compute.Operation) error {
	if operation.Error == nil {
		return nil
	}
	var causes []string
	for _, cause := range operation.Error.Errors {
		causes = append(causes, cause.Code+": "+cause.Message)
	}
	return judge(int(operation.HttpErrorStatusCode), cmp.Or(strings.Join(causes, "; "), operation.HttpErrorMessage), 0)
}

func judge(status int, text string, after time.Duration) error {
	switch {
	case provider.IsShortage(text): // which comes with 503 or 429
		return fmt.Errorf("%w: %s", managed.ErrRejected, text)
	case status == http.StatusTooManyRequests || throttleWords.MatchString(text):
		return &managed.ThrottledError{After: after, Err: errors.New(text)}
	case busyWords.MatchString(text):
		return fmt.Errorf("%w: %s", managed.ErrBusy, text)
	case status/100 == 4 && status != http.StatusRequestTimeout && status != statusCancelled:
		return fmt.Errorf("%w: %s", managed.ErrRejected, text)
	}
	return errors.New(text)
}
