package sheaf

import (
	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf/sheafpb"
)

// optional maps the empty string to an absent field.
func optional[Text ~string](text Text) *string {
	if text == "" {
		return nil
	}
	return new(string(text))
}

// queued keeps the one field of a response that has no other.
func queued[Response interface{ GetQueued() *sheafpb.Queued }](response Response, err error) (*sheafpb.Queued, error) {
	return response.GetQueued(), err
}

// done drops a response that is not needed.
func done(_ proto.Message, err error) error { return err }
