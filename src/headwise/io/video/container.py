"""Open a video file or a URL with FFmpeg, and select its video stream."""

import errno
import time
import warnings
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from headwise.errors import MediaError, format_cause
from headwise.io.frames import MAX_PIXELS, check_file, check_size

NETWORK_TIMEOUT_S = 10.0

# Playlists and scripts are excluded, because they refer to other files or to URLs.
_FILE_FORMATS = (
    "mov,matroska,avi,asf,gif,mpegts,mpeg,mpegvideo,flv,ogg,mxf,dv,yuv4mpegpipe,h264,hevc,m4v,ivf"
)
_NETWORK_PROTOCOLS = "http,https,tcp,tls,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto"
_DEFAULT_FRAME_RATE = 25


class VideoContainer:
    """An open container with its video stream. Use it as a context manager.

    Parameters
    ----------
    name : str
        The file's path, or the name of `url` in messages.
    threads : int
        The maximum number of decoding threads.
    url : str, optional
        The URL to open instead of a file.

    Attributes
    ----------
    frame_period_s : float
        The nominal time between frames.
    opened_s : float
        When opening started, on the monotonic clock.

    Raises
    ------
    MediaError
        If the source cannot be opened or has no decodable video stream.
    """

    def __init__(self, name: str, threads: int = 1, url: str | None = None) -> None:
        self.name = name
        self.threads = threads
        self.opened_s = time.monotonic()
        self.demuxer = _open_file(name) if url is None else _open_url(name, url)
        try:
            self.stream = self._select_stream()
        except MediaError:
            self.close()
            raise
        self.decoder = self.stream.codec_context
        self.decoder.options = {"max_pixels": str(MAX_PIXELS)}
        self.decoder.thread_count = threads
        self.decoder.thread_type = "AUTO"
        self.format_name = self.demuxer.format.name
        self.frame_period_s = 1 / self._get_frame_rate()

    def __enter__(self) -> VideoContainer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file or the connection."""
        self.demuxer.close()

    @property
    def duration_s(self) -> float | None:
        """The duration that the container declares, if any."""
        if self.format_name == "avi" and self.stream.frames:
            # FFmpeg shortens the duration of a truncated AVI file to the part that remains.
            return float(self.stream.frames * (self.stream.time_base or 0))
        return max(self.demuxer.duration or 0, 0) / av.time_base or None

    @property
    def is_live(self) -> bool:
        """Whether the source has neither a duration nor a length, as a recording would."""
        # A playlist has a length of its own.
        return self.duration_s is None and (self.format_name == "hls" or not self.demuxer.size)

    @property
    def has_timestamps(self) -> bool:
        """Whether the format stores timestamps. For other formats FFmpeg invents them."""
        has_flag = self.demuxer.format.flags & av.format.Flags.no_timestamps.value
        return not (has_flag or (self.format_name.endswith("pipe") and self.is_live))

    def _select_stream(self) -> av.VideoStream:
        for stream in self.demuxer.streams.video:
            is_cover_art = stream.disposition & av.stream.Disposition.attached_pic
            if not is_cover_art and stream.codec_context is not None:
                check_size(self.name, stream.codec_context.width, stream.codec_context.height)
                return stream
        raise MediaError("no video stream can be decoded", path=self.name)

    def _get_frame_rate(self) -> float:
        rate = float(self.stream.guessed_rate or self.stream.average_rate or _DEFAULT_FRAME_RATE)
        codec_rate = float(self.decoder.framerate or 0)
        # For raw and interlaced streams, FFmpeg's guess can be the field rate.
        is_field_rate = abs(rate - 2 * codec_rate) < 0.01
        return codec_rate if is_field_rate or (codec_rate and not self.has_timestamps) else rate


def _open_file(path: str) -> InputContainer:
    check_file(path)
    options = {"protocol_whitelist": "file", "format_whitelist": _FILE_FORMATS}
    try:
        return av.open(f"file:{Path(path).absolute()}", container_options=options)
    except av.FFmpegError:
        raise MediaError("not a photo or video, or damaged or truncated", path=path) from None


def _open_url(name: str, url: str) -> InputContainer:
    # Reading a file needs neither module, and they take 30 ms to import.
    import ssl

    from headwise.io.video.hls import open_https_playlist

    scheme, _, url_path, *_ = urlsplit(url.lower())
    # Any scheme can lead to TLS, through a redirect or a playlist.
    options = {"protocol_whitelist": _NETWORK_PROTOCOLS, "tls_verify": "1"}
    warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=r"headwise\.")
    # The TLS library in PyAV's wheel knows only the certificate path of the system that built it.
    if ca_file := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = ca_file
    if scheme.startswith("rtsp"):
        # Firewalls often block RTP over UDP. FFmpeg still uses UDP if the server rejects TCP.
        options["rtsp_flags"] = "prefer_tcp"
    # FFmpeg's errors hold the URL with its password, so they are not chained.
    try:
        if scheme == "https" and url_path.endswith((".m3u8", ".m3u")):
            return open_https_playlist(url, options, NETWORK_TIMEOUT_S)
        return av.open(url, container_options=options, timeout=NETWORK_TIMEOUT_S)
    except av.ExitError:
        raise MediaError(f"no response within {NETWORK_TIMEOUT_S:g} s", path=name) from None
    except av.error.ProtocolNotFoundError:
        raise MediaError(f"this build of PyAV does not support {scheme}://", path=name) from None
    except av.FFmpegError as error:
        reason = format_cause(error)
        if error.errno == errno.EIO and scheme in ("https", "rtsps", "rtmps"):
            reason = "the TLS connection failed; to trust a private certificate, set SSL_CERT_FILE"
        raise MediaError(reason, path=name) from None
