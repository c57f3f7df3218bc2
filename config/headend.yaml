# The head-end service: stbfilter-headend --config /etc/stbfilter/headend.yaml
# Check a change with --check, then apply it with: systemctl reload stbfilter-headend

# These four keys serve every channel that does not set its own.
delay: 1s                  # from input to output: 0.3s to 10s
ttl: 1                     # raise it if multicast must cross routers
# input_interface: eth0    # a name or a local address; without it, the routing table chooses
# output_interface: eth1

# Prometheus metrics, with no password. Leave the key out to serve none.
metrics:
  listen: 127.0.0.1:9720

channels:
  # Every clear video programme of the input is annotated.
  - name: News
    input: udp://239.1.1.1:5000
    output: udp://239.2.1.1:5000

  # - name: Sport
  #   input: rtp://192.0.2.7@232.1.1.2:5000
  #   output: rtp://239.2.1.2:5000
  #   ttl: 8

  # - name: Tuner
  #   input: http://192.0.2.9:9981/stream/channelnumber/3
  #   output: udp://[ff15::3]:5000
  #   delay: 3s            # HTTP comes in bursts

  # - name: Barker
  #   input: barker.ts     # beside this file
  #   output: udp://239.2.1.4:5000
  #   loop: true
