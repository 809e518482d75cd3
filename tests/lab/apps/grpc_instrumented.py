"""A grpcio server on the port given, with the interceptor, whose one method takes 4 s."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from sidecar import instrument


def predict(request, _context):
    time.sleep(4)
    return request


methods = {"Predict": grpc.unary_unary_rpc_method_handler(predict)}
handlers = [grpc.method_handlers_generic_handler("lab.Model", methods)]
server = grpc.server(ThreadPoolExecutor(8), handlers, [instrument.grpc_interceptor()])
server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
server.start()
print("serving")
server.wait_for_termination()
