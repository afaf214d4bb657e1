package embedded

import (
	"context"
	"fmt"
	"time"

	"evenkeel.dev/evenkeel/services/internal/service/async"
)

const (
	checkEvery = 2 * time.Second
	// restartPause keeps a disk that fails again at once from filling the log with repairs.
	restartPause = 10 * time.Second
)

// watch restarts the server after a write has failed, as on a full disk: NATS never writes to that stream again.
func (s *Server) watch(ctx context.Context) {
	// One failed check may be a stream that is just being made.
	for failures := 0; async.Sleep(ctx, checkEvery) == nil; {
		fault := s.server.Load().Healthz(nil).Error
		if failures++; fault == "" {
			failures = 0
		}
		if failures > 1 {
			s.restart(ctx, fault)
			failures = 0
			_ = async.Sleep(ctx, restartPause) // the next one sees if ctx has ended
		}
	}
}

// restart leaves the old server to the readers until the disk has room.
func (s *Server) restart(ctx context.Context, fault string) {
	began, logger := time.Now(), s.config.Logger
	logger.Error("the log cannot be written, so nothing is scaled until its disk has room", "folder", s.config.Dir, "error", fault)
	for checkRoom(s.config.Dir) != nil {
		if async.Sleep(ctx, checkEvery) != nil {
			return
		}
	}
	shutDown(s.server.Swap(nil))
	for {
		err := s.launch(fmt.Sprintf("nothing could be stored for %s: %s", time.Since(began).Round(time.Second), fault))
		if err == nil {
			logger.Info("the log can be written again")
			return
		}
		logger.Error("cannot start the embedded server again; retrying", "error", err)
		if async.Sleep(ctx, restartPause) != nil {
			return
		}
	}
}
