apiVersion: v2
name: maintainer-monitoring
description: Scraping, alerts and a dashboard for every maintainer in a cluster
version: 0.1.0
