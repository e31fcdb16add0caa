package sheaf

import (
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

const (
	refusalTrailer = "sheaf-refusal-bin"
	requestBytes   = 4 << 20
)

// retrying is the connection under the generated client. It repeats calls that have one response.
type retrying struct {
	*grpc.ClientConn
	client *Client
}

func (r retrying) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	keyed := withKey(request.(proto.Message))
	return r.client.retry(ctx, keyed, func(ctx context.Context) error {
		return r.client.try(ctx, method, keyed, response, options...)
	})
}

func (r retrying) NewStream(ctx context.Context, stream *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return r.ClientConn.NewStream(r.client.addressed(ctx), stream, method, options...)
}

// try makes one attempt at a call with one response.
func (c *Client) try(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	var trailer metadata.MD
	// gRPC names the peer only if the call got onto a connection.
	var reached peer.Peer
	err := c.conn.Invoke(c.addressed(ctx), method, request, response, append(options, grpc.Trailer(&trailer), grpc.Peer(&reached))...)
	return classify(err, trailer, reached.Addr != nil)
}

type streamMethod[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error)

// receive makes one attempt at a call with a stream of responses. An error from each ends it.
func receive[Request, Response any](ctx context.Context, method streamMethod[Request, Response], request Request, each func(*Response) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := method(ctx, request)
	if err != nil {
		return classify(err, nil, false)
	}
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return classify(err, stream.Trailer(), true)
		}
		if err := each(response); err != nil {
			return err
		}
	}
}

// validate refuses what gRPC would reject in a way that looks like a broken connection.
func validate(request proto.Message) error {
	if size := proto.Size(request); size > requestBytes {
		return &RefusedError{
			Reason:  sheafpb.Reason_REASON_LIMIT,
			Message: fmt.Sprintf("the request has %d bytes, and the limit is 4 MiB", size),
		}
	}
	if _, err := proto.Marshal(request); err != nil {
		return invalid("a string in the request is not UTF-8")
	}
	return nil
}

// fault is an attempt that ended with neither a result nor a refusal.
type fault struct {
	error
	// sent is false if the daemon cannot have seen the call.
	sent bool
	// passing is true if the connection failed, so that another attempt may do better.
	passing bool
}

// classify turns an error of gRPC into a *RefusedError or a *fault.
func classify(err error, trailer metadata.MD, sent bool) error {
	if err == nil {
		return nil
	}
	details, values := status.Convert(err), trailer.Get(refusalTrailer)
	if len(values) > 0 {
		var refusal sheafpb.Refusal
		if proto.Unmarshal([]byte(values[0]), &refusal) == nil && refusal.Reason != sheafpb.Reason_REASON_UNSPECIFIED {
			return &RefusedError{
				Reason:     refusal.Reason,
				Message:    details.Message(),
				Candidates: refusal.Candidates,
				Group:      refusal.Group,
				MessageID:  refusal.GetMessageId(),
			}
		}
	}
	failed := &fault{error: fmt.Errorf("%v: %s", details.Code(), escape(details.Message())), sent: sent}
	switch details.Code() {
	// The last two are how a reset stream and a response that was cut short appear.
	case codes.Unavailable, codes.Canceled, codes.Internal:
		failed.passing = len(values) == 0
	}
	return failed
}
