/* SPDX-License-Identifier: GPL-2.0 */
/* First fit's constants, shrunk so that a few thousand granules make a deep tree over many pages. */
#ifndef SMALL_FIT_H
#define SMALL_FIT_H

#define OZC_FIT_PAGE_WORDS	4U
#define OZC_FIT_LEAF_WORDS	2U
#define OZC_FIT_FAN_SHIFT	1
#define OZC_FIT_LEVELS		16
#define OZC_FIT_MAX_DEFERRED	12U

#endif /* SMALL_FIT_H */
