package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	// throttlePause stands in for the Retry-After that AWS does not send.
	throttlePause = 2 * time.Second
	// burstSeconds is how many seconds' worth of requests may go at once.
	burstSeconds = 4
)

var busyCodes = []string{"ResourceContention", "ScalingActivityInProgress", "ResourceInUse", "ResourceInUseException", "AlreadyExists"}

// pacing holds a client to a rate, since all programs in the account share AWS's limits, and classifies its errors.
func pacing(perSecond int, second time.Duration) func(*middleware.Stack) error {
	limiter := rate.NewLimiter(rate.Every(second/time.Duration(perSecond)), burstSeconds*perSecond)
	step := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		out middleware.InitializeOutput, metadata middleware.Metadata, err error,
	) {
		if err := limiter.Wait(ctx); err != nil {
			return out, metadata, &managed.ThrottledError{After: second, Err: err}
		}
		out, metadata, err = next.HandleInitialize(ctx, in)
		return out, metadata, classify(err)
	}
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("evenkeel", step), middleware.Before)
	}
}

// answer is an error from AWS, without the request's ID, which would make each repeat of a problem a new one.
type answer struct {
	status        int
	code, message string
}

func (a *answer) Error() string { return fmt.Sprintf("HTTP %d %s: %s", a.status, a.code, a.message) }

// answerIn returns the zero answer if AWS gave none.
func answerIn(err error) answer {
	found, _ := errors.AsType[*answer](err)
	return value(found)
}

// classify says what an error means for the request.
func classify(err error) error {
	response, responded := errors.AsType[*smithyhttp.ResponseError](err)
	if !responded || response.HTTPStatusCode() < http.StatusBadRequest {
		return err
	}
	a := &answer{status: response.HTTPStatusCode(), message: http.StatusText(response.HTTPStatusCode())}
	// UnknownError is the SDK's word for a body without a code.
	if coded, ok := errors.AsType[smithy.APIError](err); ok && coded.ErrorCode() != "UnknownError" {
		a.code, a.message = coded.ErrorCode(), coded.ErrorMessage()
	}
	switch _, throttled := retry.DefaultThrottleErrorCodes[a.code]; {
	case throttled || a.status == http.StatusTooManyRequests:
		return &managed.ThrottledError{After: throttlePause, Err: a}
	case slices.Contains(busyCodes, a.code):
		return fmt.Errorf("%w: %w", managed.ErrBusy, a)
	case a.status < http.StatusInternalServerError && a.status != http.StatusRequestTimeout:
		return fmt.Errorf("%w: %w", managed.ErrRejected, a)
	}
	return a
}

// unsent is for the failure of a read that comes before a write, which has then surely changed nothing.
func unsent(err error) error {
	if _, throttled := errors.AsType[*managed.ThrottledError](err); throttled || errors.Is(err, managed.ErrRejected) {
		return err
	}
	return fmt.Errorf("%w: %w", managed.ErrBusy, err)
}

// pager is any of the SDK's paginators.
type pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// allPages joins the items of every page.
func allPages[Page, Options, Item any](ctx context.Context, p pager[Page, Options], items func(Page) []Item, options ...func(*Options)) (
	all []Item, err error,
) {
	for p.HasMorePages() {
		page, err := p.NextPage(ctx, options...)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
