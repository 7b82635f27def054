# SPDX-License-Identifier: GPL-2.0
# Turn the output of "make bench" into Documentation/performance.svg.

BEGIN {
	workloads = split("churn level holes big contend hand-off", workload)
	heaps = split("objzone glibc mimalloc", heap)
	split("#0072b2 #999999 #e69f00", colour)
	left = 130; width = 520; top = 40; row = 34; most = 500
}

# 64-bit churn objzone 168.3 ns (134.1 to 330.7) 12.70 x Boost
$5 == "ns" {
	gsub(/[()]/, "")
	median[$1, $2, $3] = $4
	fastest[$1, $2, $3] = $6
	slowest[$1, $2, $3] = $8
}

function x(ratio) {
	return left + width * log(ratio) / log(most)
}

function text(at_x, at_y, anchor, words) {
	printf "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", at_x, at_y, anchor, words
}

function dot(at_x, at_y, h) {
	printf "<circle cx=\"%.1f\" cy=\"%d\" r=\"4\" fill=\"%s\"/>\n", at_x, at_y, colour[h]
}

function line(x1, y1, x2, y2, stroke) {
	printf "<path d=\"M%.1f %dL%.1f %d\" stroke=\"%s\"/>\n", x1, y1, x2, y2, stroke
}

function draw_row(y, bits, name,    boost, h, key) {
	boost = median[bits, name, "Boost"]
	if (!boost) {
		print "plot.awk: the input has no " bits " " name > "/dev/stderr"
		exit 1
	}
	line(left, y, left + width, y, "#eee")
	text(left - 10, y + 21, "end", name ", " bits)
	for (h = 1; h <= heaps; h++) {
		key = bits SUBSEP name SUBSEP heap[h]
		if (!(key in median))
			continue
		y += 9
		line(x(boost / slowest[key]), y, x(boost / fastest[key]), y, colour[h])
		dot(x(boost / median[key]), y, h)
	}
}

END {
	bottom = top + 2 * workloads * row
	printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", left + width + 30, bottom + 50
	print " font-family=\"sans-serif\" font-size=\"13\">"
	print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
	for (h = 1; h <= heaps; h++) {
		dot(left + 110 * (h - 1), 18, h)
		text(left + 110 * (h - 1) + 10, 22, "start", heap[h])
	}
	ticks = split("1 2 5 10 20 50 100 200 500", tick)
	for (t = 1; t <= ticks; t++) {
		line(x(tick[t]), top, x(tick[t]), bottom, "#ccc")
		text(x(tick[t]), bottom + 18, "middle", tick[t])
	}
	text(left + width / 2, bottom + 40, "middle", "Rate over Boost.Interprocess's: median and range")
	for (w = 1; w <= workloads; w++) {
		draw_row(top + (2 * w - 2) * row, "64-bit", workload[w])
		draw_row(top + (2 * w - 1) * row, "32-bit", workload[w])
	}
	print "</svg>"
}
