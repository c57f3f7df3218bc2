# The receiver's configuration. Every key is optional; docs/configuration.md lists them all.
# Relative paths start at this file. Test a change with: stbfilter check --config FILE

# The database, and recordings/ unless it is set below. The systemd unit creates this folder.
state_dir: /var/lib/stbfilter

# Channels and filters can also be added in the panel.
panel:
  listen: 127.0.0.1:8080
  # tls_cert: panel.crt
  # tls_key: panel.key
  # behind_proxy: true

channels:
  # - {name: News, url: "udp://239.1.1.1:5000", interface: eth0}
  # - {name: Sport, url: "rtp://192.0.2.7@232.1.1.2:5000", program: 1201}
  # - {name: Local, url: "http://192.0.2.9:5004/auto/v5.1"}
  # - {name: Web, url: "https://example.org/live/master.m3u8"}

playlists:
  # - {path: operator.m3u, interface: eth0, only: [Documentaries, "Film*"], skip: "* SD"}

filters:
  # - {name: advert, clip: advert.mp4}
  # - {clip: spots, record: false}                  # a folder gives one filter per file
  # - {sound: jingle.mp3}
  # - {name: quiz, clip: titles.mp4, until: credits, after: 1h, cooldown: 20h}
  # - {name: credits, clip: credits.mp4, record: false}
  # - {name: title-card, image: title.jpg, sensitivity: strict}
  # - {name: weather, image: map.png, match: similar, channels: [News], record: false}

# Nothing is deleted unless max_age or max_size is set.
recordings:
  # folder: /srv/recordings
  # file_name: "{channel}/{date}_{time}_{filter}"
  # max_length: 2h
  # max_age: 30 days
  # max_size: 500 GB
  # min_free: 500 MB

# history: {max_age: 30 days, max_size: 5 GB}
# look_back_memory: 1 GB
# analysis_cores: 2

notifications:
  # webhooks:
  #   - {url: "https://example.org/hook", on: [event_end, channel_lost]}
  # mqtt: {url: "mqtt://192.0.2.3", username: stbfilter, password: "change me"}
  # commands:
  #   - {run: /usr/local/bin/on-airing, on: event_end}
