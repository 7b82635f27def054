/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checks of the table of commands. Each returns 0 or a negative errno. */
#ifndef _OBJZONE_CORE_CHECK_H
#define _OBJZONE_CORE_CHECK_H

#include "command.h"

int ozc_check_bind(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_publish(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_remove(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_mint(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_batch(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_walk(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_refill(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_name(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_name_find(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_name_add(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_names(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_wait(const struct ozc_client *client, const union ozc_arguments *args);
int ozc_check_wake(const struct ozc_client *client, const union ozc_arguments *args);

#endif /* _OBJZONE_CORE_CHECK_H */
