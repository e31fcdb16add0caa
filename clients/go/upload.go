package sheaf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

const chunkBytes = 256 << 10

// Progress is told how many bytes of a file have been moved. The total is 0 while it is not known.
// It runs on the caller's goroutine, and may be nil.
type Progress func(done, total uint64)

func (p Progress) report(done, total uint64) {
	if p != nil {
		p(done, total)
	}
}

// Upload describes a file to send, and the message that carries it.
type Upload struct {
	_     growing
	Draft Draft
	// Name is the file's name. Only its last component is sent.
	Name string
	// MediaType is such as "image/png". The default is "application/octet-stream".
	MediaType string
	// Progress counts what the daemon has been given. Transfer events count what the relay has.
	Progress Progress
}

// SendFile sends the file at path. By default its name and media type come from the path.
func (c *Client) SendFile(ctx context.Context, group, path string, upload Upload) (*sheafpb.SendAttachmentResponse, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	upload.Name = cmp.Or(upload.Name, strings.ToValidUTF8(filepath.Base(path), "_"))
	if upload.MediaType == "" {
		// Without the charset, which package mime only guesses.
		upload.MediaType, _, _ = strings.Cut(mime.TypeByExtension(filepath.Ext(path)), ";")
	}
	return c.SendAttachment(ctx, group, file, upload)
}

// SendAttachment sends what is left of data as a file, in bounded memory. If reading fails, nothing
// is sent. To start again after a restart of the daemon, it needs data to be an [io.Seeker].
func (c *Client) SendAttachment(ctx context.Context, group string, data io.Reader, upload Upload) (*sheafpb.SendAttachmentResponse, error) {
	header := &sheafpb.SendAttachmentRequest{Message: withKey(upload.Draft.request(group)), Name: upload.Name, MediaType: upload.MediaType}
	source := newSource(data, upload.Progress)
	if size := source.total; size > 0 {
		header.Size = &size
	}
	return send(ctx, c, c.api.SendAttachment, header, source, func(data []byte, last bool) *sheafpb.SendAttachmentRequest {
		return &sheafpb.SendAttachmentRequest{Data: data, Last: last}
	})
}

func openFile(path string) (*os.File, error) {
	path, err := expandHome(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("sheaf: %w", err)
	}
	return file, nil
}

type uploadMethod[Request, Response any] = func(context.Context, ...grpc.CallOption) (grpc.ClientStreamingClient[Request, Response], error)

// send makes a call whose requests are first, and then the pieces of source.
func send[Request, Response any](ctx context.Context, c *Client, method uploadMethod[Request, Response], first *Request, source *source, piece func(data []byte, last bool) *Request) (*Response, error) {
	var response *Response
	attempt := func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := method(ctx)
		if err != nil {
			return classify(err, nil, false)
		}
		// When Send fails, CloseAndRecv says why.
		request, last := first, false
		for stream.Send(request) == nil && !last {
			var data []byte
			if data, last, err = source.next(); err != nil {
				return fmt.Errorf("sheaf: cannot read the file: %w", err)
			}
			request = piece(data, last)
		}
		response, err = stream.CloseAndRecv()
		// The daemon refuses a file without its last piece.
		return classify(err, stream.Trailer(), last)
	}
	err := c.retry(ctx, any(first).(proto.Message), func(ctx context.Context) error {
		if err := source.rewind(); err != nil {
			return fmt.Errorf("sheaf: cannot rewind the file: %w", err)
		}
		err := attempt(ctx)
		if source.seeker == nil && source.done > 0 {
			return lastAttempt{err}
		}
		return err
	})
	return response, err
}

// source cuts a reader into pieces.
type source struct {
	reader   io.Reader
	progress Progress
	// seeker is nil if the reader cannot go back to start.
	seeker      io.Seeker
	start       int64
	done, total uint64
}

func newSource(reader io.Reader, progress Progress) *source {
	s := &source{reader: reader, progress: progress}
	// A pipe that is an *os.File has the method, but fails it.
	if seeker, ok := reader.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			s.seeker, s.start = seeker, start
			if end, err := seeker.Seek(0, io.SeekEnd); err == nil && end > start {
				s.total = uint64(end - start)
			}
		}
	}
	return s
}

func (s *source) rewind() error {
	if s.seeker == nil {
		return nil
	}
	s.done = 0
	_, err := s.seeker.Seek(s.start, io.SeekStart)
	return err
}

func (s *source) next() (data []byte, last bool, err error) {
	// io.ReadFull is no use here: it gives the same error for a short last chunk as a reader gives for a
	// download that was cut short.
	chunk := make([]byte, chunkBytes)
	size, err := s.reader.Read(chunk)
	for err == nil && size < chunkBytes {
		var more int
		more, err = s.reader.Read(chunk[size:])
		size += more
	}
	last = err == io.EOF
	if err != nil && !last {
		return nil, false, err
	}
	if s.done += uint64(size); last {
		s.total = s.done
	}
	s.progress.report(s.done, s.total)
	return chunk[:size], last, nil
}
