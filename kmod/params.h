/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_PARAMS_H
#define _OBJZONE_PARAMS_H

extern unsigned int oz_default_zone_mb;
extern unsigned int oz_max_batch;
extern unsigned int oz_max_clients;
extern unsigned int oz_max_kept_mb;
extern unsigned int oz_max_names;
extern unsigned int oz_max_zones;

int oz_params_check(void);

#endif /* _OBJZONE_PARAMS_H */
