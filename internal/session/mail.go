package session

import (
	"context"
	"time"

	"usher/internal/secret"
)

func (k *keys) MailCode(context.Context, time.Time) (secret.Value, error) { return secret.Value{}, nil }

func (k *keys) MailLink(context.Context, time.Time) (secret.Value, error) { return secret.Value{}, nil }
