"""A stock gRPC client. For each line `<target> <method>` that it reads, it prints the answer or the status."""

import functools
import sys

import grpc


@functools.cache
def channel(target: str) -> grpc.Channel:
    credentials = grpc.xds_channel_credentials(grpc.local_channel_credentials())
    return grpc.secure_channel(target, credentials)


def call(target: str, method: str) -> str:
    try:
        # The answer is a message of one short string, which follows its key and length.
        return channel(target).unary_unary(method)(b"", timeout=40)[2:].decode()
    except grpc.RpcError as error:
        return f"{error.code().name}: {error.details()!r}"


for line in sys.stdin:
    print(call(*line.split()), flush=True)
