"""A process that reads an RTSP, RTMP or SRT address on its input, and writes a transport stream.

Those libraries block, and parse what strangers send. In a process of its own, one can be stopped
at once and can crash alone. The last line of standard error is the cause and the remedy.
"""

import signal
import sys

from stbfilter.errors import StbfilterError
from stbfilter.net.address import RelayAddress, parse_address


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        address = parse_address(sys.stdin.buffer.read().decode())
        assert isinstance(address, RelayAddress)
        if address.scheme == "srt":
            from stbfilter.net.srt import receive_srt as receive
        else:
            from stbfilter.net.rtsp import receive_rtsp_or_rtmp as receive
        for chunk in receive(address):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
        sys.exit("the server ended the stream; check that it receives the channel")
    except StbfilterError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
