"""What the kubelet did to the pod, and what its spec and log add to other findings."""
