package recalld

import (
	"context"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	"recalld.dev/client/recalldv1"
)

const (
	importBatchBytes   = 1 << 20
	importBatchRecords = 500
)

// Export iterates over everything that an org or a user has stored. Only the context bounds it.
func (c *Client) Export(ctx context.Context, request *recalldv1.ExportRequest) iter.Seq2[*recalldv1.Record, error] {
	return replay[*recalldv1.ExportRequest, recalldv1.ExportResponse, *recalldv1.Record]{
		rpc: c.AdminServiceClient.Export, request: request, items: (*recalldv1.ExportResponse).GetRecords,
		identity: func(record *recalldv1.Record) []byte {
			// What was just decoded can be encoded.
			encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(record)
			return encoded
		},
	}.all(ctx, c, 0)
}

// Import stores the records of an export in the client's org, skipping what is there already. Only
// the context bounds it. It is not retried, since records may be readable only once: to resume a
// broken import, import the same records again.
func (c *Client) Import(ctx context.Context, records iter.Seq2[*recalldv1.Record, error]) (*recalldv1.ImportResponse, error) {
	// Waits for the server before any record is consumed.
	if _, err := c.GetServerInfo(ctx, &recalldv1.GetServerInfoRequest{}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.AdminServiceClient.Import(ctx)
	if err != nil {
		return nil, c.typedError(err)
	}
	for batch, err := range importBatches(records) {
		if err != nil {
			return nil, err
		}
		err = stream.Send(&recalldv1.ImportRequest{OrgId: c.config.OrgID, Records: batch})
		if err == io.EOF {
			break // The server has ended the call, and its reply says why.
		}
		if err != nil {
			return nil, c.typedError(err)
		}
	}
	reply, err := stream.CloseAndRecv()
	if err != nil {
		return nil, c.typedError(err)
	}
	return reply, nil
}

func importBatches(records iter.Seq2[*recalldv1.Record, error]) iter.Seq2[[]*recalldv1.Record, error] {
	return func(yield func([]*recalldv1.Record, error) bool) {
		var batch []*recalldv1.Record
		bytes := 0
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			size := proto.Size(record)
			if len(batch) == importBatchRecords || len(batch) > 0 && bytes+size > importBatchBytes {
				if !yield(batch, nil) {
					return
				}
				batch, bytes = nil, 0
			}
			batch, bytes = append(batch, record), bytes+size
		}
		yield(batch, nil)
	}
}
