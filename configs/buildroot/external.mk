include $(BR2_EXTERNAL_MREC_PATH)/package/mrec/mrec.mk
