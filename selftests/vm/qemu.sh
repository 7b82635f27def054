# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What every guest has in common. None has a network.

qemu=("qemu-system-${WIDE/arm64/aarch64}" -nodefaults -display none -nic none -no-reboot
      -smp "${VM_CPUS:-2}" -m "${VM_MEMORY:-2G}")
if [ "$WIDE" = arm64 ]; then
	# Always emulated, because many arm64 CPUs cannot run armhf code.
	# The emulator is slow at the architected pointer authentication.
	qemu+=(-machine virt -accel "tcg,thread=multi" -cpu "max,pauth-impdef=on")
	console=ttyAMA0
else
	console=ttyS0
	if [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		qemu+=(-accel kvm -cpu host)
	else
		# The emulator is slow at string instructions and five-level paging.
		qemu+=(-accel "tcg,thread=multi" -cpu "max,-erms,-fsrm,-la57")
	fi
fi

# While one emulated CPU patches the kernel's code, another can go on running a stale
# breakpoint, and panic. Most patching is done at boot, so the guest starts the others later.
# shellcheck disable=SC2034
kernel_options="console=$console loglevel=5 panic=-1 oops=panic panic_on_warn=1 reboot=t maxcpus=1"
