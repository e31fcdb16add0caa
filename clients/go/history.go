package sheaf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

// BackupOptions are the optional arguments of making an archive.
type BackupOptions struct {
	_ growing
	// WithoutFiles leaves out the attachments that this device has.
	WithoutFiles bool
	// Name is what [Client.SaveBackup] calls the file. The default is "sheaf.backup".
	Name string
}

// BackUp writes an archive of the history to w, locked with passphrase. After an error, what has been
// written is of no use.
func (c *Client) BackUp(ctx context.Context, w io.Writer, passphrase Secret, options BackupOptions) error {
	request := &sheafpb.BackUpRequest{Passphrase: string(passphrase), WithoutFiles: options.WithoutFiles}
	return copyTo(ctx, c, w, c.api.BackUp, request, (*sheafpb.BackUpResponse).GetData)
}

// SaveBackup saves that archive in an existing folder, as [Client.SaveAttachment] saves a file.
func (c *Client) SaveBackup(ctx context.Context, folder string, passphrase Secret, options BackupOptions) (string, error) {
	return save(folder, cmp.Or(options.Name, "sheaf.backup"), func(w io.Writer) error { return c.BackUp(ctx, w, passphrase, options) })
}

// RestoreOptions are the optional arguments of restoring an archive.
type RestoreOptions struct {
	_ growing
	// Progress counts what the daemon has been given.
	Progress Progress
}

// Restore adds what an archive of the same account has to the history. To start again after a restart
// of the daemon, it needs archive to be an [io.Seeker].
func (c *Client) Restore(ctx context.Context, archive io.Reader, passphrase Secret, options RestoreOptions) (*sheafpb.RestoreResponse, error) {
	first := &sheafpb.RestoreRequest{Passphrase: string(passphrase)}
	return send(ctx, c, c.api.Restore, first, newSource(archive, options.Progress), func(data []byte, _ bool) *sheafpb.RestoreRequest {
		return &sheafpb.RestoreRequest{Data: data}
	})
}

// RestoreFile restores the archive at path.
func (c *Client) RestoreFile(ctx context.Context, path string, passphrase Secret, options RestoreOptions) (*sheafpb.RestoreResponse, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return c.Restore(ctx, file, passphrase, options)
}

// ExportOptions are the optional arguments of exporting the history.
type ExportOptions struct {
	_ growing
	// Group leaves out all other conversations.
	Group string
	// Name is what [Client.SaveExport] calls the file. The default is "sheaf.json".
	Name string
}

// Export writes the history to w as one JSON document, which is not encrypted.
func (c *Client) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	return copyTo(ctx, c, w, c.api.Export, &sheafpb.ExportRequest{Group: options.Group}, (*sheafpb.ExportResponse).GetData)
}

// SaveExport saves that document in an existing folder, as [Client.SaveAttachment] saves a file.
func (c *Client) SaveExport(ctx context.Context, folder string, options ExportOptions) (string, error) {
	return save(folder, cmp.Or(options.Name, "sheaf.json"), func(w io.Writer) error { return c.Export(ctx, w, options) })
}

// DeleteForMe erases messages on this account's devices. The other members keep them.
func (c *Client) DeleteForMe(ctx context.Context, group string, messages ...string) error {
	return done(c.api.DeleteForMe(ctx, &sheafpb.DeleteForMeRequest{Group: group, Messages: messages}))
}

// ClearHistory does that to all of a conversation's messages so far, except those that are queued.
func (c *Client) ClearHistory(ctx context.Context, group string) error {
	return done(c.api.ClearHistory(ctx, &sheafpb.ClearHistoryRequest{Group: group}))
}

// ForgetGroup erases a conversation that the account has left or was removed from.
func (c *Client) ForgetGroup(ctx context.Context, group string) error {
	return done(c.api.ForgetGroup(ctx, &sheafpb.ForgetGroupRequest{Group: group}))
}

// SetRetention has this home erase every message that is older than age. 0 keeps them for good.
func (c *Client) SetRetention(ctx context.Context, age time.Duration) error {
	whole, err := seconds(age, "the retention")
	if err != nil {
		return err
	}
	return done(c.api.SetRetention(ctx, &sheafpb.SetRetentionRequest{Seconds: whole}))
}

// copyTo writes a stream's bytes to w. Another attempt would give other bytes, so there is none once
// some have been written.
func copyTo[Request proto.Message, Response any](ctx context.Context, c *Client, w io.Writer, method streamMethod[Request, Response], request Request, data func(*Response) []byte) error {
	return c.retry(ctx, request, func(ctx context.Context) error {
		var begun bool
		err := receive(ctx, method, request, func(response *Response) error {
			begun = true
			if _, err := w.Write(data(response)); err != nil {
				return fmt.Errorf("sheaf: cannot write the file: %w", err)
			}
			return nil
		})
		if begun {
			return lastAttempt{err}
		}
		return err
	})
}
